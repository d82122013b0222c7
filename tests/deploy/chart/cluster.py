"""A real etcd, kube-apiserver and kube-controller-manager, in a network namespace of their own."""

import json
import os
import secrets
import ssl
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx

from evenwire_api.tls import from_private_ca
from tests.deploy.chart.helm import TOOLS
from tests.deploy.running import run
from tests.support.control import ok
from tests.support.network import private_network
from tests.support.servers import PATIENCE_S, wait_until

BRIDGE, SUBNET = "pods", "10.9.0"
GATEWAY, API_PORT = f"{SUBNET}.1", 6443

_CONTROLLERS = (
    "deployment,replicaset,statefulset,job,disruption,garbagecollector,serviceaccount,"
    "root-ca-cert-publisher,pvc-protection"
)


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.kubeconfig = folder / "kubeconfig"

    def start(self):
        self.enter_context(private_network(BRIDGE, GATEWAY))
        tls, token = from_private_ca(self.folder, ["127.0.0.1", GATEWAY]), secrets.token_hex(16)
        url = f"https://127.0.0.1:{API_PORT}"
        self._write_credentials(url, tls.ca, token)
        run("openssl", "genrsa", "-out", accounts_key := self.folder / "accounts.key")
        self.spawn(TOOLS / "etcd", f"--data-dir={self.folder}/etcd", "--unsafe-no-fsync")
        server = self.spawn(
            TOOLS / "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--advertise-address={GATEWAY}",
            f"--secure-port={API_PORT}",
            f"--tls-cert-file={tls.certificate}",
            f"--tls-private-key-file={tls.certificate}",
            f"--token-auth-file={self.folder}/tokens",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={accounts_key}",
            f"--service-account-signing-key-file={accounts_key}",
            "--service-cluster-ip-range=10.9.1.0/24",
        )
        self.api = self.enter_context(
            httpx.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {token}"},
                verify=ssl.create_default_context(cafile=tls.ca),
                timeout=PATIENCE_S,
                trust_env=False,
            )
        )
        wait_until(lambda: self._is_ready(server), "kube-apiserver", 3 * PATIENCE_S)
        self.spawn(
            TOOLS / "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={_CONTROLLERS}",
            f"--root-ca-file={tls.ca}",
            "--leader-elect=false",
            "--secure-port=0",
        )

    def spawn(self, *command):
        """Run a program until the cluster ends."""
        with (self.folder / f"{Path(command[0]).name}.log").open("a") as log:
            process = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", *command], stdout=log, stderr=log
            )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def tool(self, name, *args, **options):
        """Run helm or kubectl, with none of the developer's own settings."""
        env = {"PATH": os.defpath, "HOME": self.folder, "KUBECONFIG": self.kubeconfig}
        return run(TOOLS / name, *args, env=env, **options)

    def get(self, path, **params):
        return ok(self.api.get(path, params=params))

    def post(self, path, **body):
        return ok(self.api.post(path, json=body))

    def _write_credentials(self, url, ca, token):
        (self.folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        entries = {
            "cluster": {"server": url, "certificate-authority": str(ca)},
            "user": {"token": token},
            "context": {"cluster": "test", "user": "test"},
        }
        config = {f"{kind}s": [{"name": "test", kind: entry}] for kind, entry in entries.items()}
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config | {"current-context": "test"}))

    def _is_ready(self, server):
        assert server.poll() is None, (self.folder / "kube-apiserver.log").read_text()
        try:
            return self.api.get("/readyz").is_success
        except httpx.TransportError:
            return False
