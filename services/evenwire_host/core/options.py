"""What a host's operator decides."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

HypervisorKind = Literal["kvm", "qemu", "xen"]


@dataclass(frozen=True)
class Options:
    """The options of `evenwire host run`, which docs/limits.md describes."""

    url: str
    state: Path
    name: str
    join_token: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    allow_http: bool = False
    listen: str = "127.0.0.1:4790"
    advertise: str | None = None
    images: Mapping[str, str] = field(default_factory=dict)
    hypervisor: HypervisorKind | None = None
    vm_images: Mapping[str, Path] = field(default_factory=dict)
    machine_dir: Path = Path("/var/lib/evenwire-machines")
    libvirt_uri: str = "qemu:///system"
    guest_bridge: str | None = None
    openstack: bool = False
    threads: int = 1
    release_cpus: tuple[int, ...] = ()
    hypace_user: str | None = None
    gso: bool = True
    zone: str = ""
    rack: str = ""
    probe_seconds: float = 1.0
    report_seconds: float = 10.0
    rotate_days: float = 30.0
    gate: bool = False
    replica_listen: str | None = None
    replica_advertise: str | None = None
    blur_bits: int | None = None
    min_run_us: int | None = None
    min_run_cpus: tuple[int, ...] = ()

    @property
    def barred_cpus(self) -> tuple[int, ...]:
        """The cores that a guest is kept off, unless it takes turns on one."""
        return (*self.release_cpus, *self.min_run_cpus)
