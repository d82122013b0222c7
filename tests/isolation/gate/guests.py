"""The test image, and guests run without an agent: undefended, in a domain, or as replicas."""

import os
import secrets
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from evenwire_host import programs
from evenwire_host.gate.hygate import Hygate, Machine
from evenwire_host.gate.switchboard import Switchboard
from evenwire_host.gate.tap import tap_on
from evenwire_host.rings import MemoryRing
from tests.guests.hosts import BRIDGE, SLOW_S, build_image, shell
from tests.support.servers import wait_until

FILES = Path(__file__).with_name("files")
MEMORY_MB = 160
CMDLINE = "quiet panic=-1 cryptomgr.notests"
CPU = "max,erms=off,fsrm=off"  # as behind the gate, but with RDRAND


def build(folder, *more):
    """The small image, with a shell and `timer`, and its web server on every address."""
    own = folder / "own"
    (own / "bin").mkdir(parents=True)
    (own / "etc/evenwire").mkdir(parents=True)
    shutil.copy(FILES / "server", own / "etc/evenwire")
    subprocess.run(["cc", "-O2", "-static", "-o", own / "bin/timer", FILES / "timer.c"], check=True)
    image = build_image(folder / "image", own, *more)
    (image / "cmdline").write_text(CMDLINE)
    return image


@contextmanager
def on_cpus(cpus):
    """What is started meanwhile stays on them."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus or before)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


class Guest(ExitStack):
    """With a `number`, it is at 192.0.2.NUMBER on the bridge. `job` is one of `files/server`'s."""

    def __init__(self, image, number=None, job="", console=None, cpus=None):
        super().__init__()
        self.url = f"http://192.0.2.{number}:8080"
        self.machine = Machine(image, MEMORY_MB, number and f"02:00:00:00:02:{number:02x}")
        self.extras = ["-append", f"{CMDLINE} address={number} job={job}"]
        self.extras += ["-serial", f"file:{console}"] if console else []
        self.ring = MemoryRing()
        self._bridge, self._cpus = number and BRIDGE, cpus

    def __enter__(self):
        with tap_on(self._bridge) as tap, on_cpus(self._cpus):
            self.start(tap)
        return self

    def sh(self, script):
        return shell(self.url, script)


class Undefended(Guest):
    def start(self, tap):
        command = [*self.machine.qemu(), *self.extras, "-accel", "tcg", "-cpu", CPU]
        command += ["-nodefaults", "-display", "none", "-no-reboot"]
        ring = f"size={self.ring.size},share=on,mem-path=/proc/self/fd/{self.ring.fd}"
        command += ["-object", f"memory-backend-file,id=ring,{ring}"]
        command += ["-device", "ivshmem-plain,memdev=ring"]
        if tap is not None:
            command += ["-netdev", f"tap,id=wire,fd={tap}"]
            command += ["-device", f"virtio-net-pci,netdev=wire,mac={self.machine.mac},romfile="]
        self.process = programs.spawn(command, pass_fds=[*filter(None, (self.ring.fd, tap))])
        self.callback(self.process.wait)
        self.callback(self.process.kill)

    def set_busy(self, busy):
        self.process.send_signal(signal.SIGCONT if busy else signal.SIGSTOP)


class InDomain(Guest):
    def __init__(self, image, interval_us, speed, repeatable=False, **options):
        super().__init__(image, **options)
        self._domain = interval_us, speed
        self._flags = ["--repeatable"] if repeatable else []

    def start(self, tap):
        words = [*self._flags, *self.machine.words(), *self.extras]
        self.gate = Hygate.domain(self.ring.fd, tap, *self._domain, words)
        self.callback(self.gate.stop)


class Replicated(Guest):
    """`places` has the cores of each replica, or None."""

    def __init__(self, image, places=(None,) * 3, **options):
        super().__init__(image, **options)
        self._places = places

    def start(self, tap):
        board, key = Switchboard("127.0.0.1:0"), secrets.token_bytes(32)
        with board.plug(key) as callers:
            descriptors = {"ring": self.ring.fd, "tap": tap, "callers": callers.fileno()}
            self.gate = Hygate(["ingress", "--size", len(self._places)], descriptors, key)
        self.callback(self.gate.stop)
        self.replicas = []
        for member, cpus in enumerate(self._places):
            with board.dial_here(key) as link, on_cpus(cpus):
                words = ["replica", "--member", member, *self.machine.words(), *self.extras]
                self.replicas.append(Hygate(words, {"channel": link.fileno()}, key))
            self.callback(self.replicas[-1].stop)

    def await_serving(self):
        wait_until(lambda: self.gate.status()["serving"], "the set to serve", SLOW_S)
