"""The chart's whole life, against a real kube-apiserver and its controllers. It needs root.

Pods run as processes, on the node of chart/node.py. The tests share one trial release.
"""

import json
import re
import secrets
import shutil
import ssl
import subprocess
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import httpx
import pytest

from evenwire_api.tls import from_private_ca
from tests.deploy import readers
from tests.deploy.chart.cluster import GATEWAY, Cluster
from tests.deploy.chart.containers import evenwire_image, server_images
from tests.deploy.chart.helm import EVERYTHING, GATEWAY_CRDS, GATEWAYS, GUIDE, ROUTE
from tests.deploy.chart.node import Node
from tests.deploy.chart.release import Release
from tests.deploy.running import Failed
from tests.support.control import Host, Tenant, ok
from tests.support.s3 import BUCKET, Minio
from tests.support.servers import PATIENCE_S, Postgres, Redis, wait_until
from tests.support.untidy_site import make_untidy_site

pytestmark = pytest.mark.timeout(900)

KEYS = ("evenwire-encryption-keys", "encryption-keys")


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder, sound = tmp_path_factory.mktemp("cluster"), "CREATE TABLE added_later (id int)"
    images = server_images() | {
        "evenwire:0.1.0": evenwire_image(folder / "first"),
        "evenwire:next": evenwire_image(folder / "next", sound),
        "evenwire:broken": evenwire_image(folder / "broken", sound, "DROP TABLE never_there"),
    }
    with Cluster(folder) as cluster, Node(cluster, images) as running:
        cluster.start()
        cluster.tool("kubectl", "apply", "--server-side", f"--filename={GATEWAY_CRDS}/")
        running.start()
        yield running


@dataclass
class Data:
    """What the trial holds. Reading its client key takes the right encryption key."""

    token: str
    tenant: Tenant
    host: Host
    service_id: str
    client_key: str
    archive: str

    def check(self, release, api_pods):
        for pod in release.settled("api", api_pods):
            host = release.operator(self.host.token, pod)
            changes = host.get(f"/v1/agent/services/{self.service_id}/keys", since=0)["changes"]
            assert [change["key"] for change in changes] == [self.client_key]
        tenant = Tenant(release.operator(self.token).server, self.tenant.token, self.tenant.id)
        assert tenant.clustering()["clusters"] == 5
        # The API stored this archive at the install, and a worker must be able to unpack it.
        service_id = tenant.service()["id"]
        assert tenant.make("releases", service_id=service_id, archive=self.archive)["objects"]


@pytest.fixture(scope="module")
def trial(node):
    release = Release(node, "trial")
    release.install({})
    return release


@pytest.fixture(scope="module")
def data(trial, tmp_path_factory):
    pod = trial.serving("api")[0]
    token = pod.container.exec("evenwire", "operator-token", "--print").strip()
    operator = trial.operator(token)
    tenant, host = operator.tenant(), operator.host()
    service, _ = tenant.run(host)
    key = tenant.post(f"/v1/services/{service['id']}/keys")["config"].split()[-1]
    folder = tmp_path_factory.mktemp("content")
    site = Path(shutil.make_archive(folder / "site", "zip", make_untidy_site(folder / "site")))
    archive = sha256(site.read_bytes()).hexdigest()
    ok(tenant.http.put(f"/v1/blobs/{archive}", content=site.read_bytes()))
    return Data(token, tenant, host, service["id"], key, archive)


def test_an_install_with_no_values_runs_jobs_and_no_pod_crashes(trial, data):
    data.check(trial, 2)
    ran = sorted(pod.component for pod in trial.pods)
    assert ran == ["api", "api", "make-secrets", "migrate", "postgresql", "redis", "worker"]
    roles = [token["role"] for token in trial.operator(data.token).all("/v1/tokens")]
    assert roles.count("operator") == 1
    assert "make-secrets" not in trial.kubectl("get", "roles,rolebindings,serviceaccounts,jobs")


def test_pods_are_restricted(trial):
    with pytest.raises(Failed, match='violates PodSecurity "restricted'):
        trial.kubectl("run", "unconfined", "--image=evenwire:0.1.0")
    for component in ("api", "worker", "postgresql", "redis"):
        container = trial.serving(component)[0].container
        assert container.exec("id", "-u").strip() != "0"
        assert container.exec("sh", "-c", "ls /var/run/secrets 2>/dev/null; true") == ""
        with pytest.raises(Failed, match="Read-only file system"):
            container.exec("touch", "/file")
    with pytest.raises(Failed, match="No such file"):
        trial.serving("worker")[0].container.exec("ls", "/etc/evenwire/keys")


def test_the_bundled_servers_ask_for_their_passwords(trial):
    container = trial.serving("redis")[0].container
    assert "NOAUTH" in container.exec("redis-cli", "ping")
    with pytest.raises(Failed, match="no password supplied"):
        trial.serving("postgresql")[0].container.exec(
            "psql", "--no-password", "postgresql://evenwire@127.0.0.1/postgres"
        )


def test_the_budget_lets_only_one_api_pod_be_evicted(trial):
    def budget():
        return json.loads(trial.kubectl("get", "pdb/evenwire-api", "--output=json"))["status"]

    trial.settled("api", 2)
    wait_until(lambda: budget()["currentHealthy"] == 2, "the budget to count both pods")
    assert budget()["disruptionsAllowed"] == 1


def test_a_backup_of_the_trial_restores_into_production(node, trial, data, tmp_path):
    trial.upgrade({"toolbox": {"enabled": True}})
    toolbox = trial.settled("toolbox", 1)[0].container
    toolbox.exec("evenwire", "backup", "/tmp/backup")
    backup = toolbox.exec("base64", "/tmp/backup")

    release = Release(node, "production")
    with Postgres() as postgres, Redis(tmp_path) as broker, Minio(tmp_path) as s3:
        store = prepare_store(release, s3)
        prepare_production(release, postgres, broker, trial.secret(*KEYS), tmp_path)
        image = json.loads(trial.helm("get", "values", "evenwire", "--all", "-o", "json"))["image"]
        stopped = {"api": EVERYTHING["api"] | {"replicas": 0}, "image": image, "store": store}
        release.install(EVERYTHING | stopped)
        toolbox = release.settled("toolbox", 1)[0].container
        toolbox.exec("sh", "-c", "base64 --decode > /tmp/backup", input=backup)
        toolbox.exec("evenwire", "restore", "/tmp/backup")
        toolbox.exec("evenwire", "held", "release", "--all")
        release.upgrade({"api": {"replicas": 1}, "toolbox": {"enabled": False}})

        data.check(release, 1)
        assert {pod.component for pod in release.pods} == {"api", "worker", "migrate", "toolbox"}
        operator = release.operator(data.token)
        service, _ = operator.tenant().run(operator.host())
        line = f"s3cret {service['id'].replace('_', '-')}.shaped.test:4790"
        hooked = release.serving("worker")[0].folder / "tmp" / "hooked"
        wait_until(lambda: hooked.exists() and line in hooked.read_text(), "the repoint hook")
        release.helm("uninstall", "evenwire")


def prepare_store(release, s3):
    release.cluster.spawn(
        "socat", f"TCP-LISTEN:{s3.port},bind={GATEWAY},fork", f"TCP:127.0.0.1:{s3.port}"
    )
    release.put_secret(
        "bucket", {"AWS_ACCESS_KEY_ID": s3.key_id, "AWS_SECRET_ACCESS_KEY": s3.secret}
    )
    endpoint = s3.url.replace("127.0.0.1", GATEWAY)
    return {"url": f"s3://{BUCKET}/chart", "endpoint": endpoint, "existingSecret": "bucket"}


def prepare_production(release, postgres, broker, keys, folder):
    """Make what `EVERYTHING` refers to."""
    for port in (postgres.port, broker.port):
        listen = f"TCP-LISTEN:{port},bind={GATEWAY},fork"
        release.cluster.spawn("socat", listen, f"TCP:127.0.0.1:{port}")
    urls = {"database": postgres.new_database(), "broker": broker.url}
    release.put_secret("servers", {k: v.replace("127.0.0.1", GATEWAY) for k, v in urls.items()})
    release.put_secret("our-keys", {"keys.txt": keys})
    release.put_secret("dns", {"DNS_KEY": "s3cret"})
    tls = from_private_ca(folder, ["api.test"])
    release.ca_file = tls.ca
    release.put_secret(
        "certificate", dict.fromkeys(["tls.crt", "tls.key"], tls.certificate.read_text())
    )
    release.kubectl("create", "priorityclass", "control-plane")
    # Stand-ins for the Prometheus Operator's definitions. They accept any spec.
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": anything},
    }
    for kind in ("ServiceMonitor", "PrometheusRule"):
        group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
        names = {"kind": kind, "plural": plural}
        release.cluster.post(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            metadata={"name": f"{plural}.{group}"},
            spec={"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
        )
    release.kubectl("wait", "--for=condition=Established", "--all", "crd")


def test_a_failed_migration_leaves_the_old_pods_and_a_good_one_replaces_them(trial, data):
    keys, old = trial.secret(*KEYS), trial.settled("api", 2) + trial.settled("worker", 1)
    trial.upgrade({"image": {"tag": "broken"}, "toolbox": {"enabled": False}}, wait=False)
    wait_until(lambda: '"never_there" does not exist' in trial.logs, "the migration to fail")
    assert trial.serving("api") + trial.serving("worker") == old
    assert trial.operator(data.token).get("/readyz") == {"status": "ok"}

    trial.upgrade({"image": {"tag": "next"}})
    data.check(trial, 2)
    assert not {*old} & {*trial.serving("api"), *trial.settled("worker", 1)}
    query = (
        'PGPASSWORD=$EVENWIRE_POSTGRESQL_PASSWORD psql -h 127.0.0.1 -U evenwire postgres -c "$0"'
    )
    database = trial.serving("postgresql")[0].container
    assert "(0 rows)" in database.exec("sh", "-c", query, "TABLE added_later")
    assert trial.secret(*KEYS) == keys
    for pod in old:
        wait_until(lambda pod=pod: pod.container.process.poll() is not None, "an old pod to end")
        assert pod.container.process.returncode == 0, pod.logs


def test_a_rotated_key_and_the_data_outlive_an_uninstall(trial, data):
    with pytest.raises(Failed, match=r"Read-only file system\. .* Kubernetes Secret"):
        trial.serving("api")[0].container.exec("evenwire", "encryption-key", "add")
    newest = f"{secrets.token_hex(32)}\n"
    both = trial.secret(*KEYS) + newest
    trial.put_secret(KEYS[0], {KEYS[1]: both})
    trial.kubectl("rollout", "restart", "deployment/evenwire-api")
    trial.kubectl("rollout", "status", "deployment/evenwire-api", "--timeout=240s")
    steps = re.search(r"-- env (\S+) sh -ec '(.*?)'", GUIDE.read_text(), re.DOTALL)
    api = trial.settled("api", 2)[0].container
    pruned = api.exec("env", steps[1], "sh", "-ec", steps[2], input=both)
    data.check(trial, 2)
    trial.put_secret(KEYS[0], {KEYS[1]: pruned})

    values = json.loads(trial.helm("get", "values", "evenwire", "--output=json")) or {}
    trial.helm("uninstall", "evenwire", "--wait")
    wait_until(lambda: not trial.kubectl("get", "pods"), "the pods to end")
    trial.install(values | {"api": {"replicas": 1}})
    assert trial.secret(*KEYS) == newest
    data.check(trial, 1)


def test_an_ingress_gives_the_pods_a_certificate_and_a_route_takes_it_over(node):
    release = Release(node, "exposed")
    release.install({"api": {"replicas": 1}})
    release.upgrade({"ingress": {"enabled": True, "host": "api.test"}})
    (pod,) = release.settled("api", 1)
    trust = ssl.create_default_context(cadata=release.secret("evenwire-api-tls", "ca.crt"))
    with httpx.Client(verify=trust, trust_env=False) as http:
        named = {"sni_hostname": "evenwire-api.exposed.svc"}
        assert http.get(f"https://{pod.address}:8470/readyz", extensions=named).is_success
        with pytest.raises(httpx.TransportError):
            http.get(f"http://{pod.address}:8470/readyz")

    def published():
        template = "--output=go-template={{index .data `ca.crt`}}"
        return release.kubectl("get", "configmap", "evenwire-api-tls", template)

    first = release.secret("evenwire-api-tls", "ca.crt")
    release.upgrade({"ingress": {"enabled": False}, "httpRoute": ROUTE})
    assert release.settled("api", 1) == [pod]
    assert published() == first
    assert len(release.kubectl("get", "httproute,backendtlspolicy", "--output=name").split()) == 2

    release.kubectl("delete", "secret", "evenwire-api-tls")
    release.upgrade({})
    assert published() == release.secret("evenwire-api-tls", "ca.crt") != first
    release.helm("uninstall", "evenwire")


def test_gateways_learn_of_a_service_over_tls_and_outlast_the_api(node, tmp_path):
    release, tls = Release(node, "public"), readers.certificate(tmp_path)
    ingress = {"enabled": True, "host": "api.test"}
    release.install({"api": {"replicas": 1}, "ingress": ingress, "gateway": {"url": readers.URL}})
    release.ca_file = tmp_path / "api-ca.pem"
    release.ca_file.write_text(release.secret("evenwire-api-tls", "ca.crt"))
    api = release.serving("api")[0].container
    operator = release.operator(api.exec("evenwire", "operator-token", "--print").strip())
    token = operator.post("/v1/tokens", role="gateway")["token"]
    host = operator.host(capabilities=["service-keys", "public-readers"])
    service, _ = operator.tenant().run(host, public=True)

    release.put_secret("gateway-token", {"token": token})
    pair = dict.fromkeys(["tls.crt", "tls.key"], tls.certificate.read_text())
    release.put_secret("wildcard", pair)
    release.upgrade({"gateway": GATEWAYS | {"service": {"type": "NodePort"}}})
    gateways = release.settled("gateway", 2)
    assert token not in release.logs + subprocess.check_output(["ps", "-ewwo", "args"], text=True)

    release.upgrade({"api": {"replicas": 0}})
    wait_until(lambda: "Syncing with the control plane failed" in gateways[0].logs, "the outage")
    assert release.settled("gateway", 2) == gateways
    for pod in gateways:
        readers.check_client(f"{pod.address}:8443", service["url"], tls.ca)
        assert httpx.get(f"http://{pod.address}:8471/readyz", trust_env=False).is_success
        assert pod.container.exec("id", "-u").strip() == "10001"
    release.helm("uninstall", "evenwire")
    for pod in gateways:
        assert pod.container.process.wait(PATIENCE_S) == 0, pod.logs


def test_no_secret_is_in_a_log_a_command_line_or_helms_record(trial, data):
    hidden = [data.token, data.client_key, *trial.secret(*KEYS).split()]
    hidden += [trial.secret(f"evenwire-{server}", "password") for server in ("postgresql", "redis")]
    commands = subprocess.check_output(["ps", "-eww", "-o", "args"], text=True)
    assert "--no-operator-token" in commands
    assert "create_tenant" in trial.logs
    shown = trial.logs + commands + trial.helm("get", "all", "evenwire")
    assert [secret for secret in hidden if secret in shown] == []
