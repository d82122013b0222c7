"""HyPace, to the agent: a probe, a daemon and a control socket (docs/reference/hypace.md)."""

import json
import logging
import os
import socket
import subprocess
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, Self, TypedDict, cast

from evenwire_host.core import programs, protocol, watchdog
from evenwire_host.core.errors import HostError

log = logging.getLogger(__name__)

MARGINS = ("epoch_us", "batch", "lead_us", "input_delay_us")

PROMPT_S = 10.0
"""A HyPace that takes longer to answer the agent has hung."""

_MAX_ANSWER_BYTES = 192 * 1024
_ANSWER_TIMEOUT_S = 60.0  # longer than the longest crawl
_SLOWEST_CHECK_BYTES_PER_S = 10 << 20  # of a schedule database, read from a busy disk
_START_TIMEOUT_S = 30.0
_MOST_ROOM = 5 << 28  # the largest capacity that a schedule can have


class HyPaceError(HostError):
    """HyPace could not do what was asked."""


class RefusedError(HyPaceError):
    """HyPace refused a command, which therefore changed nothing."""


class UnreachableError(HyPaceError):
    """HyPace is not running, or does not answer."""


class HungError(UnreachableError):
    """HyPace runs, but did not answer in time."""


class ReleaseError(TypedDict):
    p50: int
    p99: int
    max: int


class Probe(protocol.Probe):
    """All of `hypace probe`'s output, of which the control plane keeps a part."""

    gso: bool
    batches: int
    late_batches: int
    release_error_ns: ReleaseError


class Status(TypedDict):
    endpoint: str
    boot: str
    threads: int
    services: int
    tunnels: int
    cells_per_second: int
    reserved_cells_per_second: int
    epoch_us: int
    batch: int
    lead_us: int
    input_delay_us: int
    gso: bool
    masked: bool
    memory_locked: bool
    batches: int
    late_batches: int
    late_inputs: int
    refused_datagrams: int
    release_error_ns: ReleaseError


class Usage(TypedDict):
    meter: str
    schedules: str | None
    keys: int
    public: bool
    tunnels: int
    public_tunnels: int
    exchanges: int
    guest_seen: bool
    guest_silent_ms: int
    counters: dict[str, int]


class Trace(TypedDict):
    outcome: str
    bytes: int
    head: str
    ready: list[list[int]]


class PublicKeys(NamedTuple):
    """What admits readers who have no key of their own. Only `stamp_key` is a secret."""

    key_id: bytes
    key: bytes
    stamp_key: bytes

    def __repr__(self) -> str:
        return f"PublicKeys({self.key_id.hex()})"


class Control:
    """One connection to the control socket. Use it from one thread at a time."""

    def __init__(self, path: Path, patience_s: float = _ANSWER_TIMEOUT_S) -> None:
        self._patience_s = patience_s
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.settimeout(patience_s)
        try:
            _connect(self._socket, path)
        except OSError as error:
            self._socket.close()
            raise UnreachableError(f"HyPace does not answer at {path}: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    def command(self, *words: str, fd: int | None = None, work_s: float = 0.0) -> dict[str, Any]:
        """Send one command, which may take `work_s` longer than others, and return its answer."""
        patience_s, fds = self._patience_s + work_s, [] if fd is None else [fd]
        try:
            self._socket.settimeout(patience_s)
            with watchdog.waiting(patience_s):
                socket.send_fds(self._socket, [" ".join(words).encode()], fds)
                packet = self._socket.recv(_MAX_ANSWER_BYTES)
        except TimeoutError:
            raise HungError(f"HyPace did not answer `{words[0]}` in {patience_s:.0f} s") from None
        except OSError as error:
            raise UnreachableError(f"HyPace did not answer `{words[0]}`: {error}") from error
        if not packet:
            raise UnreachableError(f"HyPace closed its control socket during `{words[0]}`")
        answer: dict[str, Any] = json.loads(packet)
        if not answer.pop("ok"):
            raise RefusedError(answer["error"])
        return answer

    def status(self) -> Status:
        return cast(Status, self.command("status"))

    def services(self) -> list[str]:
        return cast(list[str], self.command("list")["services"])

    def set_service(self, name: str, /, **settings: int | str) -> None:
        self.command("service", name, *(f"{key}={value}" for key, value in settings.items()))

    def set_schedules(self, name: str, database: Path, release_tag: str | None = None) -> None:
        """The guest is given the tag with each request that draws one of these schedules."""
        words = [f"release={int(release_tag, 16)}"] if release_tag else []
        with database.open("rb") as file:
            work_s = os.fstat(file.fileno()).st_size / _SLOWEST_CHECK_BYTES_PER_S
            self.command("schedules", name, *words, fd=file.fileno(), work_s=work_s)

    def set_keys(self, name: str, keys: Iterable[tuple[bytes, bytes]]) -> None:
        """Replace the service's client keys, each given as (key ID, key)."""
        with memory_file(b"".join(key_id + key for key_id, key in keys)) as fd:
            self.command("keys", name, fd=fd)

    def set_identity(self, name: str, secret: bytes) -> None:
        """Set the X25519 private key by which the service proves itself. No tunnel ends."""
        with memory_file(secret) as fd:
            self.command("identity", name, fd=fd)

    def set_public(self, name: str, public: PublicKeys | None) -> None:
        """Open the service to readers without keys, or close it. A change ends their tunnels."""
        with memory_file(b"".join(public or ())) as fd:
            self.command("public", name, fd=fd)

    def attach_ring(self, name: str, ring_fd: int, size: int | None = None) -> None:
        """`size` is needed for a device, which has none of its own."""
        self.command("ring", name, *([] if size is None else [f"bytes={size}"]), fd=ring_fd)

    def detach_ring(self, name: str) -> None:
        self.command("detach", name)

    def usage(self, name: str) -> Usage:
        return cast(Usage, self.command("usage", name))

    def crawl(
        self,
        name: str,
        request: bytes,
        *,
        sample: bool = False,
        recipe: str | None = None,
        room: int = _MOST_ROOM,
    ) -> Trace:
        """With `sample`, the trace's head has up to 64 KiB of the response.

        With `recipe`, the site's and the name's joined, the guest bundles at most `room` bytes.
        """
        ahead = b"" if recipe is None else room.to_bytes(8, "little") + recipe.encode()
        words = [
            "sample" if sample else "crawl",
            name,
            *([f"recipe={len(ahead)}"] if ahead else []),
        ]
        with memory_file(ahead + request) as fd:
            return cast(Trace, self.command(*words, fd=fd))

    def remove(self, name: str) -> Usage:
        return cast(Usage, self.command("remove", name))


class Daemon:
    """A running `hypace run`, with one connection to it in `control`."""

    def __init__(
        self, control_path: Path, listen: str = "127.0.0.1:0", options: Sequence[str] = ()
    ) -> None:
        command = [programs.find_program("hypace"), "run", "--listen", listen]
        command += ["--control", f"./{control_path.name}", *options]
        self.control_path = control_path
        self.process = programs.spawn(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=control_path.parent
        )
        self.endpoint = self._await_ready()["endpoint"]
        threading.Thread(target=_log_lines, args=(self._take_stderr(),), daemon=True).start()
        self.control = Control(control_path, PROMPT_S)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def running(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        self.control.close()
        programs.stop(self.process)

    def _await_ready(self) -> Status:
        with watchdog.waiting(_START_TIMEOUT_S):
            line = programs.first_line(self.process, _START_TIMEOUT_S)
        if line:
            return cast(Status, json.loads(line))
        self.process.kill()
        cause = self.process.communicate()[1].decode(errors="replace").strip()
        raise HyPaceError(f"HyPace did not start: {cause or 'it gave no reason'}")

    def _take_stderr(self) -> IO[bytes]:
        stderr, self.process.stderr = self.process.stderr, None
        assert stderr is not None
        return stderr


def probe(seconds: float = 1.0, cpu: int | None = None) -> Probe:
    """Grade this host, and measure the margins that HyPace needs on it."""
    command = [programs.find_program("hypace"), "probe", "--seconds", f"{seconds:g}"]
    if cpu is not None:
        command += ["--cpu", str(cpu)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise HyPaceError(f"The probe of this host failed: {result.stderr.strip()}")
    return cast(Probe, json.loads(result.stdout))


def margin_options(margins: Mapping[str, object]) -> list[str]:
    """The options of `hypace run` that apply a probe's margins."""
    return [
        word for name in MARGINS for word in (f"--{name.replace('_', '-')}", str(margins[name]))
    ]


@contextmanager
def memory_file(content: bytes) -> Iterator[int]:
    """A descriptor that reads as `content`, which never touches a disk."""
    with os.fdopen(os.memfd_create("evenwire"), "w+b") as file:
        file.write(content)
        file.flush()
        file.seek(0)
        yield file.fileno()


def new_ring(size: int = 4 << 20) -> int:
    """The descriptor of an empty ring, which HyPace will seal against resizing."""
    fd = os.memfd_create("evenwire-ring", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, size)
    return fd


def _connect(sock: socket.socket, path: Path) -> None:
    # A socket's address holds only 107 bytes, and a state folder's path may be longer.
    folder = os.open(path.parent, os.O_PATH)
    try:
        sock.connect(f"/proc/self/fd/{folder}/{path.name}")
    finally:
        os.close(folder)


def _log_lines(stream: IO[bytes]) -> None:
    with stream:
        for line in stream:
            log.warning("%s", line.decode(errors="replace").rstrip())
