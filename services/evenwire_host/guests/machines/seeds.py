"""The read-only volume by which a guest with no network gets its user data, and gpace.

It is a NoCloud seed, which cloud-init finds by its label. The folder `seed` has its fixed files.
"""

import json
import re
from pathlib import Path

from evenwire_host.core import programs, storage
from evenwire_host.core.protocol import Instance

_FIXED = Path(__file__).with_name("seed")
_LIBRARY = re.compile(r"(/\S+) \(0x[0-9a-f]+\)$", re.MULTILINE)


def check_tools() -> None:
    programs.run(["xorrisofs", "--version"])


def write(seed: Path, instance: Instance, user_data: Path) -> None:
    """The instance's ID is the same on every host, so cloud-init sets the guest up only once."""
    meta_data, network = seed.with_name("meta-data"), seed.with_name("network-config")
    meta_data.write_text(json.dumps({"instance-id": instance["id"]}))
    files = {path.name: path for path in (*_FIXED.iterdir(), user_data, meta_data)}
    if not instance.get("network"):
        # Otherwise the guest's boot would wait for an interface.
        network.write_text(json.dumps({"config": "disabled"}))
        files[network.name] = network
    files |= {f"lib/{path.name}": path.resolve() for path in _gpace_and_libraries()}
    grafts = [f"{name}={_escaped(path)}" for name, path in files.items()]
    command = ["xorrisofs", "-quiet", "-volid", "cidata", "-rational-rock", "-graft-points"]
    # Only root reads the user data, and the programs run however the package installed them.
    command += ["-dir-mode", "0500", "-file-mode", "0500"]
    volume = programs.run([*command, *grafts])
    with storage.replacing(seed) as file:
        file.write(volume)


def _gpace_and_libraries() -> list[Path]:
    gpace = programs.find_program("gpace")
    return [*map(Path, [gpace, *_LIBRARY.findall(programs.run(["ldd", gpace]).decode())])]


def _escaped(path: Path) -> str:
    return re.sub(r"[\\=]", r"\\\g<0>", str(path))
