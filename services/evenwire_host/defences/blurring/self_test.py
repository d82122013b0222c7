"""Shows that the plugin blurs this QEMU's clocks, by reading them from inside a tiny machine."""

import struct
import tempfile
from itertools import pairwise
from pathlib import Path

from evenwire_host.core import programs
from evenwire_host.core.errors import HostError

_BITS = 20
_READINGS = 16
_HPET_NS = 10
_TIMEOUT_S = 60.0

# Firmware, in real mode, whose segment limits QEMU does not enforce. It prints the first 16
# distinct readings of the time stamp counter, and then of the HPET.
_PROGRAM = bytes.fromhex(
    "66bbf000d0fe"  #             mov ebx, 0xfed000f0       the HPET's counter
    "6766c78320ffffff01000000"  # mov dword [ebx - 0xe0], 1 start it
    "bf0010 b91000"  #            mov di, 0x1000; mov cx, 16
    "0f31"  #                  1: rdtsc
    "663b45fc 74f8"  #            cmp eax, [di - 4]; je 1
    "66ab e2f4"  #                stosd; loop 1
    "b91000"  #                   mov cx, 16
    "67668b03"  #              2: mov eax, [ebx]
    "663b45fc 74f6"  #            cmp eax, [di - 4]; je 2
    "66ab e2f2"  #                stosd; loop 2
    "be0010 b98000"  #            mov si, 0x1000; mov cx, 128
    "bae900 f36e"  #              mov dx, 0xe9; rep outsb   the debug console
    "b006 baf90c ee f4"  #        mov al, 6; mov dx, 0xcf9; out dx, al; hlt    reset
)
_RESET_VECTOR = bytes.fromhex("ea000000f0")  # jmp 0xf000:0
_FIRMWARE = _PROGRAM.ljust(0xFFF0, b"\0") + _RESET_VECTOR.ljust(16, b"\0")


def plugin_option(plugin: Path, board: Path) -> str:
    """The value of QEMU's -plugin, in which a comma is written twice."""
    return ",".join(word.replace(",", ",,") for word in (f"file={plugin}", f"board={board}"))


def check(emulator: str, plugin: Path) -> None:
    try:
        ticks, hpet = _read_clocks(emulator, plugin)
    except HostError as error:
        raise HostError(f"{emulator} cannot blur time, so leave out --blur-bits. {error}") from None
    fine_ticks = any(reading % (1 << _BITS) for reading in ticks)
    fine_hpet = any((b - a) % (1 << 32) < (1 << _BITS) // _HPET_NS for a, b in pairwise(hpet))
    if fine_ticks or fine_hpet:
        clock = "time stamp counter" if fine_ticks else "HPET"
        raise HostError(
            f"{emulator} cannot blur time, so leave out --blur-bits. Its {clock} stayed precise."
        )


def _read_clocks(emulator: str, plugin: Path) -> tuple[tuple[int, ...], tuple[int, ...]]:
    with tempfile.TemporaryDirectory() as folder:
        firmware, board = Path(folder, "firmware"), Path(folder, "board")
        firmware.write_bytes(_FIRMWARE)
        board.write_bytes(bytes([_BITS]))
        # The agent's unit forbids memory that is both writable and executable.
        command = [emulator, "-accel", "tcg,split-wx=on", "-machine", "pc", "-m", "16"]
        command += ["-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"]
        command += ["-bios", str(firmware), "-debugcon", "stdio"]
        printed = programs.run([*command, "-plugin", plugin_option(plugin, board)], _TIMEOUT_S)
    try:
        readings = struct.unpack(f"<{2 * _READINGS}I", printed)
    except struct.error:
        raise HostError("The self-test's machine did not print its clocks.") from None
    return readings[:_READINGS], readings[_READINGS:]
