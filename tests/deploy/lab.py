"""A control plane with TLS, and OpenTofu with the modules, on the machines' private network."""

import hashlib
import json
import shutil
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from evenwire.demo.processes import Processes
from evenwire.demo.stack import connect
from evenwire.observer import Observer
from tests.deploy.machines import BOOT_S, BRIDGE, REPOSITORY, TEST_ADDRESS, Image, Machine
from tests.deploy.running import run
from tests.support.cloud import Cloud
from tests.support.control import unique
from tests.support.network import private_network
from tests.support.servers import ControlServer, wait_until
from tests.support.tofu import Tofu
from tests.support.traffic import arrives, cells

MODULE = REPOSITORY / "terraform/modules/host"
GATEWAY_MODULE = MODULE.with_name("gateway")
PACKAGES = {
    "kvm": ["libvirt-clients", "libvirt-daemon-system", "qemu-system-x86", "qemu-utils", "xorriso"],
    "xen": ["qemu-system-xen", "xen-system-amd64", "xenstore-utils"],
}


def sha256(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def next_revision(package: Path, folder: Path, config: str = "etc/evenwire/host.toml") -> Path:
    """The same package under a later version, with a new default in its config file."""
    tree, built = folder / "next", folder / "next.deb"
    run("dpkg-deb", "--raw-extract", package, tree)
    run("sed", "-i", "s/^Version: .*/&+next/", tree / "DEBIAN/control")
    run("sed", "-i", "$a # A new default.", tree / config)
    run("dpkg-deb", "-Zgzip", "-z1", "--build", tree, built)
    return built


def module(label: str, expressions: str = "", source: Path = MODULE, **arguments: object) -> str:
    """A call of a module, with plain values and, as text, any that are expressions."""
    encode = partial(json.dumps, default=str, ensure_ascii=False)
    lines = [f"{key} = {encode(value)}" for key, value in arguments.items()]
    body = "\n".join([f'source = "{source}"', *lines, expressions])
    return f'module "{label}" {{\n{body}\n}}\n'


class Lab(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder

    def open(self, env: Mapping[str, str] = {}) -> None:
        self.enter_context(private_network(BRIDGE, TEST_ADDRESS))
        arguments = ["--listen", f"{TEST_ADDRESS}:0", "--private-ca", TEST_ADDRESS]
        self.server = self.enter_context(ControlServer(self.folder / "control", env, arguments))
        self.cloud = self.enter_context(Cloud(self.server, self.folder))
        settings = {
            "EVENWIRE_URL": self.server.url,
            "EVENWIRE_TOKEN": self.server.operator_token,
            "EVENWIRE_CA_FILE": str(self.cloud.ca_file),
            "SSH_AUTH_SOCK": "",
        }
        self.tofu = Tofu(self.folder / "tofu", settings)
        self.tofu.patience_s = 2 * BOOT_S
        handler = partial(SimpleHTTPRequestHandler, directory=self._subfolder("downloads"))
        self._downloads = self.enter_context(ThreadingHTTPServer((TEST_ADDRESS, 0), handler))
        threading.Thread(target=self._downloads.serve_forever, daemon=True).start()
        self.callback(self._downloads.shutdown)

    def machine(self, image: Image, number: int, cpu: str = "max") -> Machine:
        return self.enter_context(Machine(image, self._subfolder(f"vm{number}"), number, cpu))

    def publish(self, package: Path) -> dict[str, str]:
        shutil.copy(package, self.folder / "downloads")
        url = f"http://{TEST_ADDRESS}:{self._downloads.server_port}/{package.name}"
        return {"url": url, "sha256": sha256(package)}

    def arguments(self, machine: Machine, over_ssh: bool) -> dict[str, object]:
        arguments = {
            "url": self.server.url,
            "ca_certificate": self.cloud.ca_file.read_text(),
            "advertise": f"{machine.address}:4790",
        }
        if over_ssh:
            host_key, key = machine.image.host_key, machine.image.key
            arguments["ssh"] = {"host": machine.address, "user": "admin", "host_key": host_key}
            arguments["ssh_private_key"] = key.read_text()
        return arguments

    def serve(self, image: str, site: Path, **size: int) -> "Visitor":
        """Run a site on whichever host offers `image`. An emulated guest gets 3 s to answer."""
        cloud = self.cloud
        cloud.grant(image)
        schedules = cloud.schedule_set(site, first_cell_us=3_000_000)
        service = cloud.tenant.services.create(unique("shop"), schedule_set_id=schedules.id)
        instance = cloud.tenant.instances.create(service.id, image, **size)

        def running() -> bool:
            found = cloud.tenant.instances.get(instance.id)
            assert found.state != "failed", found.error
            return found.state == "running"

        wait_until(running, "the guest", BOOT_S)
        config = cloud.key(service)[1]
        (host,) = [host for host in cloud.operator.hosts.list() if image in host.facts.images]
        observer = self.enter_context(Observer(host.facts.endpoint))
        processes = self.enter_context(Processes(self._subfolder(unique("client"))))
        return Visitor(connect(processes, config, observer.endpoint), site, observer, instance.id)

    def _subfolder(self, name: str) -> Path:
        (self.folder / name).mkdir()
        return self.folder / name


class Visitor:
    def __init__(self, url: str, site: Path, observer: Observer, instance_id: str) -> None:
        self.instance_id = instance_id
        self._url, self._site, self._observer = url, site, observer

    def fetch(self, name: str = "page-03.html") -> None:
        """Wait until the guest serves, as it must after a boot or a restart of its host."""
        wait_until(lambda: arrives(self._url, self._site, name), name, BOOT_S)

    def cells_for(self, name: str) -> int:
        """The cells that the host sent. A stall makes it resend, which only adds some."""
        self.fetch(name)
        self._observer.take(quiet=0.5)
        assert arrives(self._url, self._site, name)
        return cells(self._observer.take(quiet=0.5))[1]
