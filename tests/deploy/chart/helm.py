"""The chart, and the programs that `make helm-tools` installs for it."""

import json
from pathlib import Path

import yaml

from tests.deploy.running import run

CHECKOUT = Path(__file__).parents[3]
CHART = CHECKOUT / "helm" / "evenwire"
GUIDE = CHECKOUT / "docs" / "reference" / "helm.md"
TOOLS = CHECKOUT / "build" / "helm" / "bin"
GATEWAY_CRDS = CHECKOUT / "build" / "gateway-api"

ROUTE = {
    "enabled": True,
    "host": "api.test",
    "parentRefs": [{"name": "edge", "namespace": "gateways", "sectionName": "https"}],
}

# Every optional object of the control plane, and every value that its defaults leave empty.
EVERYTHING = {
    "image": {"pullSecrets": ["registry"]},
    "postgresql": {"existingSecret": "servers", "existingSecretKey": "database"},
    "redis": {"existingSecret": "servers", "existingSecretKey": "broker"},
    "store": {
        "url": "s3://content/evenwire",
        "endpoint": "http://store.test:9000",
        "region": "eu-1",
        "existingSecret": "bucket",
    },
    "encryptionKeys": {"existingSecret": "our-keys", "existingSecretKey": "keys.txt"},
    "api": {"replicas": 1, "tlsSecret": "certificate", "ipv6": True},
    "toolbox": {"enabled": True},
    "logLevel": "debug",
    "keystoneUrl": "http://127.0.0.1:5000/v3",
    "serviceDomain": "shaped.test:4790",
    "repointHook": {
        "script": '#!/bin/sh\n# {{ x }}: y\necho "$DNS_KEY $EVENWIRE_SERVICE_NAME" >>/tmp/hooked\n',
        "existingSecret": "dns",
    },
    "service": {"type": "NodePort", "port": 443, "annotations": {"note": "a: 'b'\n#c"}},
    "httpRoute": ROUTE | {"backendCaConfigMap": "our-ca", "annotations": {"note": "a: 'b'"}},
    "ingress": {"enabled": True, "className": "nginx", "host": "api.test", "tlsSecret": "public"},
    "networkPolicy": {
        "apiFrom": [{"namespaceSelector": {"matchLabels": {"role": "ingress"}}}],
        "egress": [{"to": [{"ipBlock": {"cidr": "10.9.0.1/32"}}]}],
    },
    "serviceMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
    "prometheusRule": {"enabled": True, "labels": {"release": "monitoring"}},
    "serviceAccount": {"annotations": {"role": "dns"}},
    "podAnnotations": {"scrape": "false"},
    "podLabels": {"team": "007"},
    "nodeSelector": {"pool": "true"},
    "tolerations": [{"key": "control", "operator": "Exists"}],
    "priorityClassName": "control-plane",
    "podSecurityContext": {"runAsUser": 1000680000, "fsGroup": 1000680001},
    "extraEnv": [{"name": "EVENWIRE_SWEEP_S", "value": "1"}],
    "extraVolumes": [{"name": "ca", "secret": {"secretName": "certificate"}}],
    "extraVolumeMounts": [{"name": "ca", "mountPath": "/etc/ca", "readOnly": True}],
}

GATEWAYS = {
    "url": "https://sites.test",
    "endpoint": "cells.sites.test:443",
    "enabled": True,
    "tokenSecret": "gateway-token",
    "tlsSecret": "wildcard",
}
WITH_GATEWAYS = EVERYTHING | {
    "gateway": GATEWAYS
    | {
        "acme": {"directory": "https://acme.test/directory", "email": "operator@sites.test"},
        "apiUrl": "https://api.test",
        "apiCaConfigMap": "our-ca",
        "options": {"sockets": 1_000_000, "idle": "5m", "address-share-percent": 2.5},
        "service": {"ipv6": True, "annotations": {"a": "b: c"}, "udpAnnotations": {"d": "e"}},
    }
}


def template(values, *options, release="evenwire"):
    command = [TOOLS / "helm", "template", release, CHART, "--values=-", *options]
    return run(*command, input=json.dumps(values))


def render(values, *options):
    return [*filter(None, yaml.safe_load_all(template(values, *options)))]


def of_kind(objects, kind):
    return [one for one in objects if one["kind"] == kind]


def pods(objects):
    return [one["spec"]["template"] for one in objects if "template" in one.get("spec", {})]


def selected(selector, objects):
    """Name the components whose pods a label selector matches."""
    wanted = {key: [value] for key, value in selector["matchLabels"].items()}
    wanted |= {rule["key"]: rule["values"] for rule in selector.get("matchExpressions", [])}
    return {
        labels["app.kubernetes.io/component"]
        for labels in (pod["metadata"]["labels"] for pod in pods(objects))
        if all(labels.get(key) in allowed for key, allowed in wanted.items())
    }
