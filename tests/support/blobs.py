"""Uploads in plain HTTP, and archives to upload."""

import hashlib
import io
import stat
import tarfile
import zipfile
from collections.abc import Mapping
from typing import NamedTuple

import httpx

from tests.support.control import Party, ok


class Link(NamedTuple):
    target: str
    hard: bool = False


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def frames(*files: bytes) -> bytes:
    return b"".join(f"{sha256(data)} {len(data)}\n".encode() + data for data in files)


def upload(party: Party, *files: bytes) -> None:
    assert ok(party.http.post("/v1/blobs", content=frames(*files))) == {"files": len(set(files))}


def put_part(party: Party, data: bytes, start: int = 0, end: int | None = None) -> httpx.Response:
    query = {"size": len(data), "offset": start}
    return party.http.put(f"/v1/blobs/{sha256(data)}", params=query, content=data[start:end])


def absent(party: Party, *files: bytes) -> list[bytes]:
    missing = party.post("/v1/blobs/missing", sha256=[*map(sha256, files)])["missing"]
    return [data for data in files if sha256(data) in missing]


def tar_of(members: Mapping[str, bytes | Link], compression: str = "") -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, Link):
                info.type = tarfile.LNKTYPE if content.hard else tarfile.SYMTYPE
                info.linkname = content.target
                tar.addfile(info)
            else:
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def zip_of(members: Mapping[str, bytes | Link], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            info = zipfile.ZipInfo(name)
            if isinstance(content, Link):
                info.external_attr = stat.S_IFLNK << 16
                content = content.target.encode()
            archive.writestr(info, content, method)
    return packed.getvalue()
