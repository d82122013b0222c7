"""What the chart renders for Evenwire's gateways, and what it refuses, with no cluster."""

import json
import re

import pytest

from evenwire_host.core.programs import find_program
from tests.deploy.chart.helm import (
    GATEWAYS,
    ROUTE,
    WITH_GATEWAYS,
    of_kind,
    pods,
    render,
    selected,
    template,
)
from tests.deploy.running import Failed, run

LEAST = {"httpRoute": ROUTE, "gateway": GATEWAYS}


def named(objects, kind):
    return {one["metadata"]["name"]: one for one in of_kind(objects, kind)}


def specs(objects):
    return {pod["spec"]["containers"][0]["name"]: pod["spec"] for pod in pods(objects)}


def flags(objects):
    _, *words = specs(objects)["gateway"]["containers"][0]["command"]
    return dict(word.split("=", 1) for word in words)


@pytest.mark.parametrize("enabled", [True, False], ids=["inside", "outside"])
def test_the_control_plane_learns_where_the_gateways_are(enabled):
    found = specs(render(LEAST | {"gateway": GATEWAYS | {"enabled": enabled}}))
    assert ("gateway" in found) == enabled
    for component in ("api", "worker"):
        env = {one["name"]: one.get("value") for one in found[component]["containers"][0]["env"]}
        assert env["EVENWIRE_GATEWAY_URL"] == GATEWAYS["url"]
        assert env["EVENWIRE_GATEWAY_ENDPOINT"] == GATEWAYS["endpoint"]


def test_a_gateway_gets_the_apis_ca_and_none_of_the_control_planes_secrets():
    objects = render(LEAST, "--namespace=ours")
    pod = specs(objects)["gateway"]
    secrets = [volume["secret"] for volume in pod["volumes"] if "secret" in volume]
    assert {one["secretName"]: [i["key"] for i in one.get("items", [])] for one in secrets} == {
        "gateway-token": ["token"],
        "evenwire-api-tls": ["ca.crt"],
        "wildcard": [],
    }
    assert "env" not in pod["containers"][0]
    assert not pod["automountServiceAccountToken"]
    assert flags(objects)["--url"] == "https://evenwire-api.ours.svc:8470"


def test_each_flag_is_one_that_the_gateway_has():
    given = flags(render(WITH_GATEWAYS))
    known = re.findall(
        r"^  (--[\w-]+)", run(find_program("evenwire-gateway"), "--help"), re.MULTILINE
    )
    assert given.keys() <= {*known}
    wanted = {"--sockets": "1000000", "--idle": "5m", "--address-share-percent": "2.5"}
    wanted |= {"--url": "https://api.test", "--acme-directory": "https://acme.test/directory"}
    assert wanted.items() <= given.items()


def test_readers_keep_their_addresses_and_reach_no_metrics():
    objects = render(LEAST | {"gateway": GATEWAYS | {"url": "https://sites.test:8443"}})
    (container,), listening = specs(objects)["gateway"]["containers"], flags(objects)
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    for name, flag in {"https": "https", "http": "http", "admin": "admin", "cells": "udp"}.items():
        assert listening[f"--{flag}"] == f"0.0.0.0:{ports[name]}"
    services = [one["spec"] for one in of_kind(objects, "Service")]
    public = [spec for spec in services if spec.get("type") == "LoadBalancer"]
    assert [
        [(port["port"], port.get("protocol", "TCP"), port["targetPort"]) for port in spec["ports"]]
        for spec in public
    ] == [[(8443, "TCP", "https"), (80, "TCP", "http")], [(443, "UDP", "cells")]]
    for spec in public:
        assert spec["externalTrafficPolicy"] == "Local"
        assert selected({"matchLabels": spec["selector"]}, objects) == {"gateway"}


def test_with_no_endpoint_no_udp_is_relayed():
    objects = render(LEAST | {"gateway": GATEWAYS | {"endpoint": ""}})
    assert "--udp" not in flags(objects)
    assert "evenwire-gateway-udp" not in named(objects, "Service")
    assert named(objects, "Service")["evenwire-gateway"]["spec"]["ports"][0]["port"] == 443


def test_a_closed_api_still_admits_the_gateways_and_closes_their_metrics_too():
    objects = render(WITH_GATEWAYS)
    policies, peers = named(objects, "NetworkPolicy"), WITH_GATEWAYS["networkPolicy"]["apiFrom"]
    *others, own = policies["evenwire-api"]["spec"]["ingress"][0]["from"]
    assert (others, selected(own["podSelector"], objects)) == (peers, {"gateway"})
    for_readers, for_metrics = policies["evenwire-gateway"]["spec"]["ingress"]
    assert "from" not in for_readers
    assert {port["port"] for port in for_readers["ports"]} == {8443, 8080, 4790}
    assert for_metrics == {"ports": [{"port": 8471, "protocol": "TCP"}], "from": peers}
    budget = named(objects, "PodDisruptionBudget")["evenwire-gateway"]["spec"]
    assert selected(budget["selector"], objects) == {"gateway"}


def test_the_alerts_fire_for_the_job_that_scrapes_the_gateways(tmp_path):
    objects = render(WITH_GATEWAYS, "--namespace=ours")
    wanted = named(objects, "ServiceMonitor")["evenwire-gateway"]["spec"]["selector"]["matchLabels"]
    (job,) = (
        name
        for name, service in named(objects, "Service").items()
        if wanted.items() <= service["metadata"]["labels"].items()
    )

    def case(namespace, synced, awaited, *firing):
        values = {"up": "1x60"}
        values |= {"evenwire_gateway_last_sync_timestamp_seconds": synced}
        values |= {"evenwire_gateway_certificates_awaited": awaited}
        labels = f'{{job="{job}",namespace="{namespace}"}}'
        check = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing",job="' + job + '"})',
            "eval_time": "50m",
            "exp_samples": [{"labels": f'{{alertname="Evenwire{n}"}}', "value": 1} for n in firing],
        }
        series = [{"series": name + labels, "values": text} for name, text in values.items()]
        return {"interval": "1m", "input_series": series, "promql_expr_test": [check]}

    cases = [
        case("ours", "0+60x60", "0x60"),
        case("ours", "0x60", "1x60", "GatewayNotSyncing", "CertificatesAwaited"),
        case("theirs", "0x60", "1x60", "GatewaysDown"),
    ]
    (rules,) = of_kind(objects, "PrometheusRule")
    (tmp_path / "rules.yml").write_text(json.dumps(rules["spec"]))
    (tmp_path / "case.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": cases}))
    run("promtool", "test", "rules", tmp_path / "case.yml")


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("gateway.url=", "gateway.url is empty"),
        ("gateway.url=http://sites.test", "gateway.url"),
        ("gateway.url=https://192.0.2.7", "gateway.url"),
        ("gateway.endpoint=cells.sites.test", "gateway.endpoint"),
        ("gateway.tokenSecret=", "gateway.tokenSecret is empty"),
        ("gateway.tlsSecret=", "gateway.acme.directory or gateway.tlsSecret"),
        ("gateway.acme.directory=http://acme.test", "gateway.acme.directory"),
        ("httpRoute.enabled=false", "in the clear"),
        ("httpRoute.backendHost=a,api.tlsSecret=ours", "gateway.apiUrl or gateway.apiCaConfigMap"),
        ("gateway.apiUrl=https://api.test", "api.tlsSecret goes with"),
        ("gateway.options.state=/tmp", "gateway.options sets state"),
        ("gateway.options.idle=$(HOME)", "gateway.options.idle"),
        ("gateway.service.type=ExternalName", "gateway.service.type"),
        ("extraEnv[0].name=EVENWIRE_GATEWAY_URL", "extraEnv sets EVENWIRE_GATEWAY_URL"),
    ],
)
def test_a_wrong_value_is_named(setting, named):
    with pytest.raises(Failed, match=named):
        template(LEAST, f"--set={setting}")
