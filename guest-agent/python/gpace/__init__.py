"""Framed messages through a shaped tunnel: a thin binding of libgpace."""

import ctypes
import os
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Self

__all__ = ["Blur", "Client", "GpaceError", "Guest", "Request"]


class GpaceError(Exception):
    """libgpace refused, or an exchange failed. The message says why."""


class _Message(ctypes.Structure):
    _fields_ = (("id", ctypes.c_uint64), ("data", ctypes.c_void_p), ("size", ctypes.c_size_t))


_library = ctypes.CDLL(str(files(__name__) / "libgpace.so"))
_library.gpace_error.restype = ctypes.c_char_p
_library.gpace_guest_open.restype = ctypes.c_void_p
_library.gpace_blur_open.restype = ctypes.c_void_p
_library.gpace_client_open.restype = ctypes.c_void_p


def _call(function: str, *arguments: Any) -> int:
    result: int | None = getattr(_library, f"gpace_{function}")(*arguments)
    if result is None or result == -1:
        raise GpaceError(os.fsdecode(_library.gpace_error()))
    return result


class _Handle:
    def __init__(self, kind: str, *arguments: bytes | None) -> None:
        self._kind = kind
        self._pointer = ctypes.c_void_p(_call(f"{kind}_open", *arguments))

    def _invoke(self, verb: str, *arguments: Any) -> int:
        if not self._pointer:
            raise GpaceError(f"this {self._kind} is closed")
        return _call(f"{self._kind}_{verb}", self._pointer, *arguments)

    def close(self) -> None:
        getattr(_library, f"gpace_{self._kind}_close")(self._pointer)
        self._pointer = ctypes.c_void_p()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@dataclass(frozen=True)
class Request:
    id: int
    data: bytes


class Guest(_Handle):
    """Answers a service's requests from its ring, in place of `gpace serve`."""

    def __init__(self, ring: str | os.PathLike[str] | None = None) -> None:
        """Without `ring`, takes this virtual machine's ivshmem device or grant pages."""
        super().__init__("guest", None if ring is None else os.fsencode(ring))

    def receive(self, timeout: float = 1.0) -> Request | None:
        """The next request, or None if none comes within `timeout` seconds."""
        message = _Message()
        if not self._invoke("receive", ctypes.byref(message), round(timeout * 1000)):
            return None
        return Request(message.id, ctypes.string_at(message.data, message.size))

    def name_sid(self, request: Request, sid: int) -> None:
        """Names the request's schedule. The sid is public, so it must not depend on a secret."""
        self._invoke("name_sid", ctypes.c_uint64(request.id), ctypes.c_uint64(sid))

    def reply(self, request: Request, data: bytes) -> None:
        self._invoke("reply", ctypes.c_uint64(request.id), data, ctypes.c_size_t(len(data)))

    def fail(self, request: Request) -> None:
        """The client's call fails, at the time when it would have succeeded."""
        self._invoke("fail", ctypes.c_uint64(request.id))


class Blur(_Handle):
    """Asks the host to blur every guest's clock. It works beside `gpace serve` or a `Guest`."""

    def __init__(self, ring: str | os.PathLike[str] | None = None) -> None:
        super().__init__("blur", None if ring is None else os.fsencode(ring))

    def request(self, bits: int, limit: float = 10.0) -> int:
        """Waits until `bits` low bits are zeroed, or as many as the host allows, and says how many.

        The request lapses by itself after `limit` seconds.
        """
        limit_ms = round(limit * 1000)
        if not (0 <= bits < 1 << 32 and 0 <= limit_ms < 1 << 32):
            raise GpaceError("the bits or the limit are out of range")
        return self._invoke("request", ctypes.c_uint(bits), ctypes.c_uint32(limit_ms))

    def in_force(self) -> int:
        """The bits that were granted, or 0 once the request has ended."""
        return self._invoke("in_force")

    def retract(self) -> None:
        """Raises if the request had ended already, so that some work was not covered."""
        self._invoke("retract")


class Client(_Handle):
    """Calls a service, in place of `gpace connect`."""

    def __init__(self, config: str | os.PathLike[str], endpoint: str | None = None) -> None:
        super().__init__("client", os.fsencode(config), endpoint.encode() if endpoint else None)

    def call(self, name: str, request: bytes = b"") -> bytes:
        """Sends `request`, and waits out the schedule of the object `name` for the response."""
        message = _Message()
        size = ctypes.c_size_t(len(request))
        self._invoke("call", name.encode(), request, size, ctypes.byref(message))
        return ctypes.string_at(message.data, message.size)
