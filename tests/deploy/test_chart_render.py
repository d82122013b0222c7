"""What the chart renders, and what it refuses, with no cluster."""

import json
import re
from importlib.metadata import version

import jsonschema_rs
import pytest
import yaml

from evenwire_api.web.limits import MIB, UPLOAD_BYTES
from tests.deploy.chart.helm import (
    CHART,
    EVERYTHING,
    GATEWAY_CRDS,
    ROUTE,
    TOOLS,
    WITH_GATEWAYS,
    of_kind,
    pods,
    render,
    selected,
    template,
)
from tests.deploy.running import Failed, run

BOTH = pytest.mark.parametrize("values", [{}, WITH_GATEWAYS], ids=["defaults", "everything"])


@BOTH
def test_it_lints_and_two_renders_are_identical(values):
    run(TOOLS / "helm", "lint", "--strict", CHART, "--values=-", input=json.dumps(values))
    assert template(values) == template(values)
    assert of_kind(render(values), "Secret") == []


@BOTH
def test_every_container_is_confined(values):
    specs = [pod["spec"] for pod in pods(render(values))]
    assert len(specs) >= 4
    for spec in specs:
        assert spec["securityContext"]["runAsNonRoot"]
        assert not spec["enableServiceLinks"]
        for container in spec["containers"] + spec.get("initContainers", []):
            assert container["securityContext"]["readOnlyRootFilesystem"]
            assert container["resources"]["requests"]


def test_only_workers_get_the_hooks_secret_and_they_get_no_keys():
    named = {pod["spec"]["containers"][0]["name"]: pod["spec"] for pod in pods(render(EVERYTHING))}
    (api,), (worker,) = named["api"]["containers"], named["worker"]["containers"]
    assert (worker["envFrom"], "envFrom" in api) == ([{"secretRef": {"name": "dns"}}], False)
    settings = [{variable["name"] for variable in one["env"]} for one in (api, worker)]
    assert settings[0] - settings[1] == {"EVENWIRE_ENCRYPTION_KEY_FILE"}
    assert "EVENWIRE_REPOINT_HOOK" in settings[1]
    assert [volume["name"] for volume in named["worker"]["volumes"]] == ["tmp", "hooks", "ca"]


@pytest.mark.parametrize(
    ("store", "claim"),
    [({}, "evenwire-content"), ({"existingClaim": "ours"}, "ours"), (EVERYTHING["store"], None)],
    ids=["trial", "claim", "bucket"],
)
def test_the_api_the_workers_and_the_toolbox_share_one_store(store, claim):
    objects, seen = render({"store": store, "toolbox": {"enabled": True}}, "--no-hooks"), {}
    for spec in (pod["spec"] for pod in pods(objects)):
        (container,) = spec["containers"]
        if env := [one for one in container["env"] if one["name"].startswith("EVENWIRE_STORE")]:
            volumes = [one for one in spec["volumes"] if "persistentVolumeClaim" in one]
            seen[container["name"]] = (env, volumes, spec.get("affinity"))
    assert seen == dict.fromkeys(["api", "worker", "toolbox"], seen["api"])
    env, volumes, affinity = seen["api"]
    assert [one["persistentVolumeClaim"]["claimName"] for one in volumes] == [claim] * bool(claim)
    secrets = [one["valueFrom"]["secretKeyRef"]["name"] for one in env if "valueFrom" in one]
    assert secrets == ([] if claim else ["bucket"] * 2)
    assert len(of_kind(objects, "PersistentVolumeClaim")) == bool(affinity) == (not store)
    if affinity:
        (term,) = affinity["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        assert selected(term["labelSelector"], objects) == seen.keys()


def test_the_cluster_may_choose_the_user():
    unset = dict.fromkeys(["runAsUser", "runAsGroup", "fsGroup"])
    for pod in pods(render(WITH_GATEWAYS | {"podSecurityContext": unset})):
        assert pod["spec"]["securityContext"].keys() == {"runAsNonRoot", "seccompProfile"}


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("replicas=3", "replicas"),
        ("api.replica=3", "replica"),
        ("api.replicas=many", "api.replicas"),
        ("worker.processes=0", "worker.processes"),
        ("worker.resources.limits.memory=4GB", "worker.resources.limits.memory"),
        ("image.repository=evenwire:1", "image.repository"),
        ("image.digest=abc", "image.digest"),
        ("logLevel=loud", "logLevel"),
        ("keystoneUrl=keystone:5000", "keystoneUrl"),
        ("serviceDomain=shaped.test", "serviceDomain"),
        ("postgresql.existingSecret=postgresql://db/evenwire", "postgresql.existingSecret"),
        ("postgresql.bundled.storage=lots", "postgresql.bundled.storage"),
        ("postgresql.existingSecret=database", "must share one store"),
        ("store.url=https://bucket.test", "store.url"),
        ("store.existingSecret=bucket", "store.url is empty"),
        ("store.url=s3://bucket,store.existingClaim=shared", "Give one of them"),
        ("store.url=s3://bucket,store.endpoint=https://id:secret@s3.test", "store.endpoint"),
        ("extraEnv[0].name=EVENWIRE_STORE_URL", "extraEnv sets EVENWIRE_STORE_URL"),
        ("podSecurityContext.runAsUser=0", "podSecurityContext.runAsUser"),
        ("httpRoute.enabled=true", "httpRoute.host"),
        ("httpRoute.enabled=true,httpRoute.host=api.test", "httpRoute.parentRefs"),
        ("httpRoute.parentRefs[0].name=edge", "sectionName"),
        ("ingress.enabled=true", "ingress.host"),
        ("ingress.host=https://api.test", "ingress.host"),
        ("service.type=LoadBalancer", "api.tlsSecret"),
        ("prometheusRule.enabled=true", "serviceMonitor.enabled"),
        ("repointHook.script=./hook.sh", "repointHook.script"),
        ("repointHook.existingSecret=dns", "repointHook.script"),
        ("encryptionKeys.existingSecretKey=keys", "encryptionKeys.existingSecret"),
        ("networkPolicy.apiFrom[0].cidr=10.9.0.0/24", "networkPolicy.apiFrom"),
        ("extraEnv[0].name=EVENWIRE_DATABASE_URL", "extraEnv sets EVENWIRE_DATABASE_URL"),
        ("extraVolumes[0].name=tmp", "extraVolumes"),
        ("extraVolumeMounts[0].name=ca,extraVolumeMounts[0].mountPath=/ca", "extraVolumeMounts"),
    ],
)
def test_a_wrong_value_is_named(setting, named):
    with pytest.raises(Failed, match=named):
        template({}, f"--set={setting}")


def test_the_longest_release_name_gives_names_that_fit():
    names = re.findall(r"^  name: (.*)", template({}, release="a" * 32), re.MULTILINE)
    names += re.findall(r"^  name: (.*)", template(WITH_GATEWAYS, release="a" * 32), re.MULTILINE)
    assert max(map(len, names)) <= 63
    for release in ("a" * 33, "1st", "a.b"):
        with pytest.raises(Failed, match="The release's name"):
            template({}, release=release)


def test_the_migration_job_is_named_after_its_pod():
    def name(values):
        (job,) = of_kind(render(values, "--no-hooks"), "Job")
        return job["metadata"]["name"]

    assert name({}) == name({"api": {"replicas": 5}}) != name({"image": {"tag": "next"}})


def closed(schema):
    """Make a CRD's schema refuse unknown fields, which Kubernetes would drop."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return inner | ({"additionalProperties": False} if "properties" in schema else {})


def checked_spec(objects, kind, plural):
    """The spec of the one object of a Gateway API kind, once it has passed its CRD's schema."""
    (found,) = of_kind(objects, kind)
    group, version = found["apiVersion"].split("/")
    crd = yaml.safe_load((GATEWAY_CRDS / f"{group}_{plural}.yaml").read_text())
    (served,) = (one for one in crd["spec"]["versions"] if one["name"] == version and one["served"])
    schema = closed(served["schema"]["openAPIV3Schema"]["properties"]["spec"])
    jsonschema_rs.validate(schema, found["spec"])
    assert not jsonschema_rs.is_valid(schema, found["spec"] | {"misspelt": True})
    return found["spec"]


def test_the_route_has_no_timeout_and_hides_the_metrics():
    objects = render(EVERYTHING)
    route, (service,) = (
        checked_spec(objects, "HTTPRoute", "httproutes"),
        of_kind(objects, "Service"),
    )
    assert (route["hostnames"], route["parentRefs"]) == ([ROUTE["host"]], ROUTE["parentRefs"])
    (rule,) = route["rules"]
    assert {one["path"]["value"] for one in rule["matches"]} == {"/v1", "/console", "/openapi.json"}
    assert rule["timeouts"] == {"request": "0s"}
    (port,) = service["spec"]["ports"]
    assert rule["backendRefs"] == [{"name": service["metadata"]["name"], "port": port["port"]}]


def test_the_gateway_verifies_the_certificate_that_the_chart_makes():
    objects = render({"httpRoute": ROUTE}, "-n", "ours", "--is-upgrade")
    policy = checked_spec(objects, "BackendTLSPolicy", "backendtlspolicies")
    assert [target["name"] for target in policy["targetRefs"]] == ["evenwire-api"]
    (ca,), host = policy["validation"]["caCertificateRefs"], policy["validation"]["hostname"]
    by_name = {pod["spec"]["containers"][0]["name"]: pod["spec"] for pod in pods(objects)}
    (volume,) = (one for one in by_name["api"]["volumes"] if one["name"] == "tls")
    secret, (job,) = volume["secret"]["secretName"], by_name["make-secrets"]["containers"]
    assert job["args"] == [f"{secret}/tls.crt/{host}"]
    assert job["env"] == [{"name": "PUBLISH_CA_OF", "value": secret}]
    assert (ca["kind"], ca["name"]) == ("ConfigMap", secret)

    (role,) = of_kind(objects, "Role")
    readable = [rule.get("resourceNames") for rule in role["rules"] if rule["verbs"] != ["create"]]
    assert readable == [[secret], [secret]]


def test_the_gateway_verifies_the_operators_own_certificate():
    def validation(**given):
        objects = render({"api": {"tlsSecret": "ours"}, "httpRoute": ROUTE | given})
        return checked_spec(objects, "BackendTLSPolicy", "backendtlspolicies")["validation"]

    public = {"hostname": "pods.test", "wellKnownCACertificates": "System"}
    assert validation(backendHost="pods.test") == public
    (ca,) = validation(backendCaConfigMap="our-ca")["caCertificateRefs"]
    assert ca["name"] == "our-ca"
    with pytest.raises(Failed, match="backendHost"):
        validation()
    with pytest.raises(Failed, match=r"api\.tlsSecret"):
        render({"httpRoute": ROUTE | {"backendHost": "pods.test"}})


def test_the_ingress_has_tls_takes_whole_uploads_and_hides_the_metrics():
    longer = {"nginx.ingress.kubernetes.io/proxy-read-timeout": "900"}
    values = {"ingress": EVERYTHING["ingress"] | {"annotations": longer}}
    (ingress,) = of_kind(render(values), "Ingress")
    (rule,) = ingress["spec"]["rules"]
    assert {path["path"] for path in rule["http"]["paths"]} == {"/v1", "/console", "/openapi.json"}
    assert ingress["spec"]["tls"] == [{"hosts": [rule["host"]], "secretName": "public"}]
    annotations = ingress["metadata"]["annotations"]
    assert longer.items() <= annotations.items()
    assert annotations["nginx.ingress.kubernetes.io/proxy-body-size"] == f"{UPLOAD_BYTES // MIB}m"


@pytest.mark.parametrize("options", [[], ["--is-upgrade"]], ids=["install", "upgrade"])
def test_the_ingress_reaches_the_pods_over_verified_tls_by_default(options):
    objects = render({"ingress": {"enabled": True, "host": "api.test"}}, "-n", "ours", *options)
    (ingress,) = of_kind(objects, "Ingress")
    nginx = {key.split("/")[1]: value for key, value in ingress["metadata"]["annotations"].items()}
    assert (nginx["backend-protocol"], nginx["proxy-ssl-verify"]) == ("HTTPS", "on")
    by_name = {pod["spec"]["containers"][0]["name"]: pod["spec"] for pod in pods(objects)}
    (volume,) = (one for one in by_name["api"]["volumes"] if one["name"] == "tls")
    secret = volume["secret"]["secretName"]
    assert nginx["proxy-ssl-secret"] == f"ours/{secret}"
    assert "--tls-cert=/etc/evenwire/tls/tls.crt" in by_name["api"]["containers"][0]["command"]
    *others, certificate = by_name["make-secrets"]["containers"][0]["args"]
    assert certificate == f"{secret}/tls.crt/{nginx['proxy-ssl-name']}"
    assert len(others) == (0 if options else 3)


def test_the_policies_admit_only_the_api_port_and_the_servers_own_clients():
    objects = render({"toolbox": {"enabled": True}}, "--no-hooks")
    clients, isolated, admitted = {"api", "worker", "migrate", "toolbox"}, set(), {}
    for policy in (one["spec"] for one in of_kind(objects, "NetworkPolicy")):
        isolated |= (targets := selected(policy["podSelector"], objects))
        for rule in policy.get("ingress", []):
            peers = [selected(peer["podSelector"], objects) for peer in rule.get("from", [])]
            admitted[*targets, *(port["port"] for port in rule["ports"])] = peers
    assert isolated == clients | {"postgresql", "redis"}
    assert admitted == {
        ("api", 8470): [],
        ("postgresql", 5432): [clients],
        ("redis", 6379): [clients],
    }


def test_the_alerts_fire_for_their_own_release_only(tmp_path):
    objects = render(EVERYTHING, "--namespace=ours")
    (rules,), (monitor,) = of_kind(objects, "PrometheusRule"), of_kind(objects, "ServiceMonitor")
    (service,) = of_kind(objects, "Service")
    assert (
        monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    )
    text, source = json.dumps(rules["spec"]), (CHART / "files" / "alerts.yml").read_text()
    assert re.findall(r"evenwire_\w+", source) == re.findall(r'(evenwire_\w+)\{job=\\"', text)

    # The Prometheus Operator names a job after its Service.
    ours, theirs = (
        f'job="{service["metadata"]["name"]}",namespace="{n}"' for n in ("ours", "theirs")
    )
    series = {
        f"up{{{theirs}}}": "1x40",
        f"evenwire_database_up{{{theirs}}}": "0x40",
        f"evenwire_hosts_offline{{{ours}}}": "1x40",
    }
    firing = [f'{{alertname="Evenwire{n}",namespace="ours"}}' for n in ("ApiDown", "HostsOffline")]
    check = {
        "expr": 'count by (alertname, namespace) (ALERTS{alertstate="firing"})',
        "eval_time": "30m",
        "exp_samples": [{"labels": labels, "value": 1} for labels in firing],
    }
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}
    (tmp_path / "rules.yml").write_text(text)
    (tmp_path / "case.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [case]}))
    run("promtool", "test", "rules", tmp_path / "case.yml")


def test_the_chart_has_the_projects_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["appVersion"] == chart["version"] == version("evenwire")


def test_the_reference_of_values_has_every_value():
    """The guide sends readers to values.yaml, so it must hold all that the schema accepts."""
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    accepted = json.loads((CHART / "values.schema.json").read_text())["properties"]
    assert accepted.keys() - values.keys() == {"global"}
    for name, schema in accepted.items():
        assert [part for part in schema.get("properties", []) if part not in values[name]] == []
