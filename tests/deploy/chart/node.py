"""What the scheduler, the kubelet and the cluster's DNS would do, for one node.

It restarts nothing, so that a crash shows. It probes until a pod is ready, and enforces no network
policy. A Service's name leads straight to a ready pod.
"""

import base64
import itertools
import os
import re
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx

from tests.deploy.chart.cluster import API_PORT, BRIDGE, GATEWAY, SUBNET
from tests.deploy.chart.containers import Container
from tests.deploy.running import Failed, run

_PAUSE_S = 0.3
_MERGE = {"Content-Type": "application/merge-patch+json"}


class Node(ExitStack):
    def __init__(self, cluster, images):
        super().__init__()
        self.cluster, self.images = cluster, images
        self.folder = cluster.folder / "node"
        self.pods = {}
        self._numbers = itertools.count(2)
        self._ending = threading.Event()
        self._tasks = []

    def start(self):
        self.folder.mkdir()
        self.callback(self.check)
        self._threads = self.enter_context(ThreadPoolExecutor(250))
        self.callback(self._ending.set)
        self._tasks.append(self._threads.submit(self._watch))

    def check(self):
        """Raise whatever has gone wrong on the node's own threads."""
        for task in [*self._tasks]:
            if task.done():
                task.result()

    def _watch(self):
        try:
            while not self._ending.wait(_PAUSE_S):
                self._follow(self.cluster.get("/api/v1/pods")["items"])
                self._publish(self.cluster.get("/api/v1/services")["items"])
        finally:
            for pod in self.pods.values():
                pod.grace_s = 0
                pod.deleted.set()

    def _follow(self, manifests):
        wanted = set()
        for manifest in manifests:
            uid = manifest["metadata"]["uid"]
            if "deletionTimestamp" not in manifest["metadata"]:
                wanted.add(uid)
                if uid not in self.pods:
                    pod = Pod(self, manifest, next(self._numbers))
                    self.pods = self.pods | {uid: pod}
                    self._tasks.append(self._threads.submit(pod.live))
        for uid in self.pods.keys() - wanted:
            self.pods[uid].deleted.set()

    def _publish(self, services):
        serving = [pod for pod in self.pods.values() if pod.serving]
        for reader in self.pods.values():
            lines = "".join(
                f"{pod.address} {name} {name}.{pod.namespace}.svc\n"
                for service in services
                for name in [service["metadata"]["name"]]
                for pod in serving
                if service["metadata"]["namespace"] == pod.namespace == reader.namespace
                and service["spec"]["selector"].items() <= pod.labels.items()
            )
            # It is mounted, so it changes in place. At one length, it is never empty meanwhile.
            with (reader.folder / "hosts").open("r+") as hosts:
                hosts.write(lines.ljust(2000))


class Pod:
    def __init__(self, node, manifest, number):
        metadata, self.spec = manifest["metadata"], manifest["spec"]
        self.name, self.namespace = metadata["name"], metadata["namespace"]
        self.labels, self.address = metadata["labels"], f"{SUBNET}.{number}"
        self.component = self.labels["app.kubernetes.io/component"]
        self.grace_s = self.spec["terminationGracePeriodSeconds"]
        self.folder = node.folder / f"{number}-{self.name}"
        self.folder.mkdir()
        (self.folder / "hosts").touch()
        (self.folder / "nsswitch.conf").write_text("passwd: files\nhosts: files\n")
        self.deleted, self.ready, self.container = threading.Event(), False, None
        self._node, self._cluster, self._uid = node, node.cluster, metadata["uid"]
        self._base = f"/api/v1/namespaces/{self.namespace}"
        self._path, self._link = f"{self._base}/pods/{self.name}", f"pod{number}"

    @property
    def serving(self):
        return self.ready and not self.deleted.is_set()

    @property
    def logs(self):
        return "".join(log.read_text() for log in sorted(self.folder.glob("*.log")))

    def live(self):
        binding = {"metadata": {"name": self.name}, "target": {"name": "node"}}
        if not self._cluster.api.post(f"{self._path}/binding", json=binding).is_success:
            return
        with ExitStack() as cleanup:
            self._connect(cleanup)
            self._volumes = {one["name"]: self._volume(one) for one in self.spec["volumes"]}
            (main,) = self.spec["containers"]
            steps = [*self.spec.get("initContainers", []), main]
            succeeded = all(map(self._run, steps))
            if self.deleted.is_set() or self.spec["restartPolicy"] == "Never":
                self._report("Succeeded" if succeeded else "Failed")
        self.deleted.wait()
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._uid}}
        self._cluster.api.request("DELETE", self._path, json=options)

    def _connect(self, cleanup):
        hold = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
        holder = cleanup.enter_context(
            subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )
        holder.stdout.readline()
        self._network = f"/proc/{holder.pid}/ns/net"
        peer = ["peer", "name", "eth0", "netns", holder.pid]
        run("ip", "link", "add", self._link, "up", "master", BRIDGE, "type", "veth", *peer)
        steps = f"link set lo up\nlink set eth0 up\naddress add {self.address}/24 dev eth0\n"
        run("nsenter", f"--net={self._network}", "ip", "-batch", "-", input=steps)

    def _run(self, spec):
        """Run a container until it ends or the pod is deleted, and say whether it succeeded."""
        if self.deleted.is_set():
            return False
        env = self._environment(spec)
        identity = self.spec["securityContext"]
        log = self.folder / f"{spec['name']}.log"
        container = self.container = Container(self._node.images[spec["image"]], identity, env, log)
        mounts = [(self.folder / name, f"/etc/{name}", True) for name in ("hosts", "nsswitch.conf")]
        for mount in spec["volumeMounts"]:
            mounts.append((self._volumes[mount["name"]], mount["mountPath"], mount.get("readOnly")))
        command = [_expand(word, env) for word in spec["command"] + spec.get("args", [])]
        container.start(command, self._network, mounts)
        try:
            while container.process.poll() is None and not self.deleted.wait(_PAUSE_S):
                if not self.ready and spec in self.spec["containers"] and self._probes_pass(spec):
                    self.ready = True
                    self._report("Running")
            if self.grace_s and container.process.poll() is None and "lifecycle" in spec:
                container.exec(*spec["lifecycle"]["preStop"]["exec"]["command"])
        finally:
            self.ready = False
            container.stop(self.grace_s)
        return container.process.returncode == 0

    def _probes_pass(self, spec):
        ports = {port["name"]: port["containerPort"] for port in spec.get("ports", [])}
        with suppress(Failed, OSError, httpx.HTTPError):
            for probe in (probe for name, probe in spec.items() if name.endswith("Probe")):
                if get := probe.get("httpGet"):
                    url = f"{get['scheme']}://{self.address}:{ports[get['port']]}{get['path']}"
                    httpx.get(url, verify=False, trust_env=False).raise_for_status()
                elif tcp := probe.get("tcpSocket"):
                    socket.create_connection((self.address, ports[tcp["port"]]), 1).close()
                else:
                    self.container.exec(*probe["exec"]["command"])
            return True
        return False

    def _report(self, phase):
        ready = [{"type": "Ready", "status": str(self.ready)}]
        status = {"phase": phase, "conditions": ready}
        self._cluster.api.patch(
            f"{self._path}/status",
            json={"metadata": {"uid": self._uid}, "status": status},
            headers=_MERGE,
        )

    def _environment(self, spec):
        env = {"KUBERNETES_SERVICE_HOST": GATEWAY, "KUBERNETES_SERVICE_PORT": str(API_PORT)}
        for source in spec.get("envFrom", []):
            env |= self._secret(source["secretRef"]["name"])
        for variable in spec.get("env", []):
            if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
                env[variable["name"]] = self._secret(reference["name"])[reference["key"]]
            else:
                env[variable["name"]] = _expand(variable["value"], env)
        return env

    def _volume(self, volume):
        folder, group = self.folder / volume["name"], self.spec["securityContext"]["fsGroup"]
        if claim := volume.get("persistentVolumeClaim"):
            path = f"{self._base}/persistentvolumeclaims/{claim['claimName']}"
            folder = self._node.folder / self._cluster.get(path)["metadata"]["uid"]
            bound = {"status": {"phase": "Bound"}}
            self._cluster.api.patch(f"{path}/status", json=bound, headers=_MERGE)
        folder.mkdir(exist_ok=True)
        if kind := next((k for k in ("secret", "configMap", "projected") if k in volume), None):
            for name, text in self._files(kind, volume[kind]).items():
                (folder / name).write_text(text)
                (folder / name).chmod(volume[kind]["defaultMode"])
                os.chown(folder / name, 0, group)
        else:
            run("chgrp", "-R", group, folder)
            run("chmod", "-R", "g+rwX", folder)
        return folder

    def _files(self, kind, source):
        if kind == "configMap":
            return self._cluster.get(f"{self._base}/configmaps/{source['name']}")["data"]
        if kind == "secret":
            data = self._secret(source["secretName"])
            return {item["path"]: data[item["key"]] for item in source.get("items", [])} or data
        account = f"{self._base}/serviceaccounts/{self.spec['serviceAccountName']}"
        return {
            "token": self._cluster.post(f"{account}/token", spec={})["status"]["token"],
            "ca.crt": (self._cluster.folder / "ca.pem").read_text(),
            "namespace": self.namespace,
        }

    def _secret(self, name):
        data = self._cluster.get(f"{self._base}/secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}


def _expand(text, env):
    return re.sub(r"\$\((\w+)\)", lambda found: env.get(found[1], found[0]), text)
