"""The QEMU plugins, which are built from hypervisor-core/isolation/qemu."""

from importlib.resources import files
from pathlib import Path

from evenwire_host.core.errors import HostError


def plugin(name: str) -> Path:
    path = Path(str(files("evenwire_host") / "qemu" / f"{name}.so"))
    if not path.is_file():
        raise HostError(f"The QEMU plugin {name}.so is not installed. Reinstall evenwire.")
    return path
