"""A release of the chart in a namespace of its own, as its operator handles it."""

import base64
import json
import ssl

import httpx

from tests.deploy.chart.helm import CHART
from tests.deploy.running import Failed
from tests.support.control import Operator
from tests.support.servers import PATIENCE_S, wait_until


class Release:
    def __init__(self, node, namespace):
        self.node, self.cluster, self.namespace = node, node.cluster, namespace
        self.ca_file = None
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.cluster.post("/api/v1/namespaces", metadata={"name": namespace, "labels": labels})

    def kubectl(self, *args, **options):
        return self.cluster.tool("kubectl", f"--namespace={self.namespace}", *args, **options)

    def helm(self, *args, **options):
        try:
            return self.cluster.tool("helm", f"--namespace={self.namespace}", *args, **options)
        except Failed as failure:
            self.node.check()
            raise Failed(f"{failure}\n{self.logs}\n{self.kubectl('get', 'events')}") from None

    def install(self, values):
        return self.helm("install", *self._chart(wait=True), input=json.dumps(values))

    def upgrade(self, values, wait=True):
        """Change some values, and keep the others."""
        self.helm("upgrade", *self._chart(wait), "--reuse-values", input=json.dumps(values))

    def secret(self, name, key):
        encoded = json.loads(self.kubectl("get", "secret", name, "--output=json"))["data"][key]
        return base64.b64decode(encoded).decode()

    def put_secret(self, name, data):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}
        text = json.dumps(secret | {"stringData": data})
        self.kubectl("apply", "--server-side", "--force-conflicts", "--filename=-", input=text)

    @property
    def pods(self):
        """All that it has ever had, oldest first."""
        return [pod for pod in self.node.pods.values() if pod.namespace == self.namespace]

    @property
    def logs(self):
        return "\n".join(f"{pod.name}:\n{pod.logs}" for pod in self.pods)

    def serving(self, component):
        return [pod for pod in self.pods if pod.component == component and pod.serving]

    def settled(self, component, count):
        """Return a component's pods, once a rollout has left just `count` of them."""

        def look():
            kept = [p for p in self.pods if p.component == component and not p.deleted.is_set()]
            return len(kept) == count and kept == self.serving(component) and kept

        return wait_until(look, f"{count} of {component}", 2 * PATIENCE_S)

    def operator(self, token, pod=None):
        return Operator(_Api(pod or self.serving("api")[0], self.ca_file), token)

    def _chart(self, wait):
        options = ["--wait", "--wait-for-jobs", "--timeout=240s"] if wait else []
        return ["evenwire", CHART, "--values=-", *options]


class _Api:
    """One API pod, in the place of the server that a party expects."""

    def __init__(self, pod, ca_file):
        self._url = f"{'https' if ca_file else 'http'}://{pod.address}:8470"
        self._trust = ssl.create_default_context(cafile=ca_file)
        self._trust.check_hostname = False

    def client(self, token):
        return httpx.Client(
            base_url=self._url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=PATIENCE_S,
            verify=self._trust,
            trust_env=False,
        )
