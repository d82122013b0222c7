"""The driver of virtual machines, between a hypervisor and a control plane that only keep lists."""

import hashlib
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from evenwire_host.core.errors import HostError
from evenwire_host.core.options import Options
from evenwire_host.guests.driver import Offer
from evenwire_host.guests.machines.driver import MachineDriver


class Hypervisor:
    offer = Offer()
    boots_disks = True

    def __init__(self):
        self.domains = {}

    def living(self):
        return set(self.domains)

    def create(self, domain):
        self.domains[domain.name] = domain

    def destroy(self, name):
        self.domains.pop(name, None)


class Depot:
    """It fails once after `cut_after` more pieces or kilobytes."""

    def __init__(self):
        self.files, self.starts, self.pieces, self.puts = {}, [], [], []
        self.summary = self.cut_after = None

    def offer(self, content, stated, disk_mb):
        image_id, sha256 = f"img_{len(self.files)}", hashlib.sha256(content).hexdigest()
        self.files[image_id] = content
        fields = {"format": stated, "sha256": sha256, "size": len(content), "disk_mb": disk_mb}
        return {"id": image_id, **fields}

    def image(self, image_id, start):
        self.starts.append(start)
        content = self.files[image_id]
        for at in range(start, len(content), 1024):
            self._may_fail()
            yield content[at : at + 1024]

    def user_data(self, _image_id):
        return b"#cloud-config\n"

    def progress(self, _copy_id):
        return {"pieces": len(self.pieces), "summary": self.summary}

    def put_piece(self, _copy_id, number, piece):
        self._may_fail()
        self.puts.append(number)
        self.pieces.append(piece)

    def put_summary(self, _copy_id, summary):
        self.summary = summary

    def piece(self, _copy_id, number):
        self._may_fail()
        return self.pieces[number]

    def _may_fail(self):
        if self.cut_after == 0:
            self.cut_after = None
            raise HostError("The connection broke.")
        if self.cut_after:
            self.cut_after -= 1


class Bench:
    """One host's folders. `restart` gives it a new agent."""

    def __init__(self, folder, depot, images):
        self.machines, self._depot = folder / "machines", depot
        self._options = Options(
            state=folder, hypervisor="kvm", vm_images=images, machine_dir=self.machines
        )
        self.restart()

    def restart(self):
        self.hypervisor = Hypervisor()
        self.driver = MachineDriver(self.hypervisor, self._options, depot=self._depot)
        self.driver.survivors()

    def disk(self, instance_id="a"):
        return self.machines / f"evenwire-{instance_id}/image/disk"


@contextmanager
def bench(depot, **images):
    """Its folder is not under pytest's, through which qemu-img's user could not pass."""
    folder = Path(tempfile.mkdtemp())
    try:
        folder.chmod(0o711)
        yield Bench(folder, depot, images)
    finally:
        shutil.rmtree(folder)


def instance(id_, image="with-disk", **fields):
    return {"id": id_, "image": image, "cpus": 1, "memory_mb": 64, "reboots": 0, **fields}


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
