"""Checks of what a minimum run time needs. `root` is where /proc and /sys are."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from evenwire_host.core import cores
from evenwire_host.core.errors import HostError
from evenwire_host.guests.machines import xen
from evenwire_host.preflight.findings import Finding, failed, ok, warning

_THEN = "to GRUB_CMDLINE_LINUX, run update-grub, and reboot."


def on_linux(root: Path, cpus: Sequence[int]) -> Iterator[Finding]:
    for cpu in cpus:
        yield _core(root, cpu)
    if "flush_l1d" not in cores.read(root / "proc/cpuinfo").split():
        yield ok("flush", "This CPU has no flush of its first-level cache, so cleansing evicts it.")
    elif cores.flushes_l1d(root):
        yield ok("flush", "The kernel flushes the first-level cache for cleansing.")
    else:
        yield warning(
            "flush",
            "The kernel does not flush the first-level cache, so KVM guests get no cleansing.",
            f"Add l1d_flush=on {_THEN}",
        )


def on_xen() -> Finding:
    try:
        shared = xen.runs_sibling_threads()
    except HostError as error:
        return failed("turns", str(error), "Run the check as root, in Xen's dom0.")
    if shared:
        return failed(
            "turns",
            "Hyperthreads are on, so two guests can run on one core at once.",
            "Add smt=0 to GRUB_CMDLINE_XEN, run update-grub, and reboot.",
        )
    return ok("turns", "Xen runs one thread on each core.")


def _core(root: Path, cpu: int) -> Finding:
    if cpu not in cores.online(root):
        return failed("turns", f"CPU {cpu} is not online.", "Change `min-run-cpu`.")
    if siblings := cores.siblings(cpu, root):
        shared = f"CPU {cpu} shares its core with CPU {min(siblings)}, which takes no turns."
        return failed("turns", shared, f"Add nosmt {_THEN}")
    if cpu not in cores.isolated(root):
        return warning(
            "turns",
            f"The host's own tasks may run on CPU {cpu}, between and during guests' turns.",
            f"Add {cpu} to the lists of isolcpus=domain,managed_irq and nohz_full, and reboot.",
        )
    return ok("turns", f"CPU {cpu} is a whole core, and is isolated.")
