"""The object store: a folder or an S3 bucket, with the same layout in both."""

import errno
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, cast

from obstore import exceptions
from obstore.store import LocalStore, S3Store
from sqlalchemy import select

from evenwire_control.core import clock, settings
from evenwire_control.core.config import Config
from evenwire_control.core.errors import Code, ControlError, SetupError
from evenwire_control.core.models import Setting
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope

if TYPE_CHECKING:
    from obstore.store import S3Config

KEY = re.compile(r"ten_[0-9a-f]+/pack_[0-9a-f]+")

_S3 = "s3://"
_RETRY_FOR = timedelta(seconds=20)
_REFUSALS = (
    FileNotFoundError,
    exceptions.NotFoundError,
    exceptions.PermissionDeniedError,
    exceptions.UnauthenticatedError,
)

log = logging.getLogger(__name__)


class Lost(ControlError):
    """The database lists a pack that the store does not have, or has only in part."""

    def __init__(self) -> None:
        super().__init__(
            Code.INTERNAL,
            "Uploaded content is missing from the store. Ask the operator to check that the API "
            "and the workers share one store, and to run `evenwire check-store`.",
        )


class Bucket:
    def __init__(self, address: str, config: Config) -> None:
        self.address = address
        self._folder = None if address.startswith(_S3) else Path(address)
        self._store = LocalStore(self._folder) if self._folder else _s3(address, config)

    def put(self, key: str, data: bytes) -> None:
        """Return once the object would survive a power cut."""
        with _explained():
            self._store.put(key, data, use_multipart=False)
            if self._folder:
                # The library leaves a local file, and its name, in the page cache.
                path = self._folder / key
                for each in (path, path.parent, self._folder):
                    _sync(each)

    def get(self, key: str, start: int, length: int) -> bytes:
        with _explained():
            try:
                data = self._store.get_range(key, start=start, length=length)
            except (FileNotFoundError, exceptions.NotFoundError):
                raise Lost from None
            except exceptions.GenericError:
                # The library reports a range that starts past the end as it does any other fault.
                if self._store.head(key)["size"] <= start:
                    raise Lost from None
                raise
        if len(data) != length:
            raise Lost
        return data.to_bytes()

    def delete(self, keys: Sequence[str]) -> None:
        with _explained():
            if self._folder is None:
                self._store.delete(keys)
                return
            for key in keys:
                # A process that was killed while it wrote has left the library's draft.
                for name in (key, f"{key}#1"):
                    (self._folder / name).unlink(missing_ok=True)

    def sizes(self) -> dict[str, int]:
        """List every object."""
        with _explained():
            return {each["path"]: each["size"] for page in self._store.list() for each in page}

    def try_out(self) -> None:
        key = clock.new_id("probe")
        self._store.put(key, b"", use_multipart=False)
        with suppress(FileNotFoundError):
            self._store.delete(key)


_opened: dict[Config, Bucket] = {}


def of(plane: ControlPlane) -> Bucket:
    """Return this process's connection. One that is going to fork must not call this."""
    if plane.config not in _opened:
        with _explained():
            _opened[plane.config] = Bucket(address(plane), plane.config)
    return _opened[plane.config]


def address(plane: ControlPlane) -> str:
    """A worker has no state folder, so unless it is told otherwise it uses the API's."""
    if plane.config.store_url or not plane.database.is_postgresql:
        return _own_address(plane.config)
    with plane.database.read() as db:
        announced = db.scalar(select(Setting.value).filter_by(name=settings.Key.STORE))
    if announced and announced.startswith(_S3):
        log.warning("The API keeps files in %s. Set EVENWIRE_STORE_URL here too.", announced)
        raise _unavailable()
    return announced or _own_address(plane.config)


def key_of(tenant_id: str, pack_id: str) -> str:
    return f"{tenant_id}/{pack_id}"


def open_own(config: Config) -> Bucket:
    """Open the store that this process's own settings name, and make its folder if need be."""
    own = _own_address(config)
    try:
        if not own.startswith(_S3):
            Path(own).mkdir(mode=0o700, parents=True, exist_ok=True)
        _opened[config] = Bucket(own, config)
    except (exceptions.BaseError, ValueError, OSError) as error:
        raise SetupError(f"Cannot open the store {own}: {_first_line(error)}") from None
    return _opened[config]


def announce(scope: Scope) -> None:
    settings.lock_or_add(scope.db, settings.Key.STORE)
    settings.write(scope.db, settings.Key.STORE, _own_address(scope.config))


def prepare(plane: ControlPlane) -> None:
    """Refuse to start on a store that refuses us. One that is only down stops nothing else."""
    bucket = open_own(plane.config)
    try:
        bucket.try_out()
    except _REFUSALS as error:
        raise SetupError(
            f"Cannot write to {bucket.address}. Check that the bucket exists, and that the key "
            f"may use it. {_first_line(error)}"
        ) from None
    except (exceptions.BaseError, OSError) as error:
        log.warning("Uploads will fail until %s works: %s", bucket.address, _first_line(error))
    with plane.write() as scope:
        announce(scope)


def _own_address(config: Config) -> str:
    return (config.store_url or str(config.state / "content")).removeprefix("file://")


def _s3(url: str, config: Config) -> S3Store:
    """The library takes from the usual `AWS_` variables whatever is not set here."""
    given = {
        "endpoint": config.store_endpoint,
        "region": config.store_region,
        "access_key_id": config.store_access_key_id,
        "secret_access_key": config.store_secret_access_key,
    }
    is_plain = (config.store_endpoint or "").startswith("http:")
    return S3Store.from_url(
        url,
        config=cast("S3Config", {name: value for name, value in given.items() if value}),
        client_options={"allow_http": True} if is_plain else None,
        retry_config={"max_retries": 4, "retry_timeout": _RETRY_FOR},
    )


@contextmanager
def _explained() -> Iterator[None]:
    """Tell the operator what failed. A tenant learns nothing of where the store is."""
    try:
        yield
    except (exceptions.BaseError, OSError) as error:
        log.warning("The store failed: %s", _first_line(error))
        if os.strerror(errno.ENOSPC) in str(error) or "StorageFull" in str(error):
            raise ControlError(Code.DISK_FULL, "The store is full. Tell the operator.") from error
        raise _unavailable() from error


def _unavailable() -> ControlError:
    detail = "The store of uploaded files is not working. Try again later, or tell the operator."
    return ControlError(Code.UNAVAILABLE, detail)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:500]


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
