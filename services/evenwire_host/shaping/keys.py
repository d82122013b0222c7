"""All of each service's keys, kept on disk so that a host can restart while cut off."""

import math
import struct
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from evenwire_host.core import storage, watchdog
from evenwire_host.core.protocol import KeyChanges, Service
from evenwire_host.shaping.hypace import PublicKeys

_HEADER = struct.Struct("<Q")  # revision
_RECORD = struct.Struct("<16s32sd")  # key ID, key, expiry in Unix time
_IDENTITY = struct.Struct("32s32s")  # public key, private key
_PUBLIC = struct.Struct("16s32s32s")  # as in PublicKeys; a closed service's file is empty


@dataclass(frozen=True)
class Identity:
    """The key pair by which a service proves itself to its clients."""

    public: bytes
    private: bytes = field(repr=False)


@dataclass(frozen=True, eq=False)
class KeySet:
    """One revision of a service's keys: key ID to (key, expiry)."""

    revision: int = 0
    keys: Mapping[bytes, tuple[bytes, float]] = field(default_factory=dict, repr=False)
    identity: Identity | None = None
    public: PublicKeys | None = None
    knows_if_public: bool = True

    def is_current(self, service: Service) -> bool:
        """The revision alone does not tell, because an older agent saved only client keys."""
        held = self.revision, self.identity.public.hex() if self.identity else None
        wanted = service["keys_revision"], service.get("service_key")
        return self.knows_if_public and held == wanted

    def ids(self) -> set[bytes]:
        return {*self.keys, *([self.public.key_id] if self.public else [])}

    def valid_at(self, now: float) -> Iterator[tuple[bytes, bytes]]:
        return ((key_id, key) for key_id, (key, expiry) in self.keys.items() if expiry > now)

    def next_expiry(self, now: float) -> float:
        return min((expiry for _, expiry in self.keys.values() if expiry > now), default=math.inf)


NO_KEYS = KeySet()


class KeyStore:
    """One thread changes it and one saves it. Any may read it, because a KeySet is never edited.

    Saving waits for the disk, and a revocation must not. So the IDs of dropped keys are first
    appended to a note, with no sync, which a restart holds against the saved keys.
    """

    def __init__(self, state: Path) -> None:
        self._folder = storage.subfolder(state, "keys")
        self._notes = storage.subfolder(state, "revoked")
        self._identities = storage.subfolder(state, "identities")
        self._public = storage.subfolder(state, "public")
        revoked = {path.name: set(path.read_bytes().split()) for path in self._notes.iterdir()}
        self._sets = {
            path.name: _read(path, self._public / path.name, revoked.get(path.name, ()))
            for path in self._folder.iterdir()
        }
        for path in self._identities.iterdir():
            self._sets[path.name] = replace(self.of(path.name), identity=_read_identity(path))
        self._unsaved = self._sets.keys() & revoked.keys()
        self._lock = threading.Lock()

    def of(self, service_id: str) -> KeySet:
        return self._sets.get(service_id, NO_KEYS)

    def update(
        self,
        service_id: str,
        fetch: Callable[[str, int], KeyChanges],
        tell: Callable[[str, int, list[str]], None] | None = None,
    ) -> None:
        """Apply every change since the revision held. If a fetch fails, nothing changes."""
        held = self.of(service_id)
        revision, keys, more = held.revision, dict(held.keys), True
        while more:
            page = fetch(service_id, revision)
            if page["reset"] and held.revision and tell:
                # The control plane was restored, and learns from this host which keys are valid.
                tell(service_id, held.revision, [key_id.hex() for key_id in held.keys])
                tell = None
                continue
            _apply(page, keys)
            revision, more = page["revision"], page["more"]
        fetched = KeySet(revision, keys, _identity_in(page), _public_in(page))
        with watchdog.waiting(watchdog.DISK_S), self._lock:
            try:
                self._note_revoked(service_id, held.ids() - fetched.ids())
            finally:
                self._sets[service_id] = fetched
                self._unsaved.add(service_id)

    def save(self) -> None:
        failure: OSError | None = None
        for service_id in sorted(self._unsaved.copy()):
            path, saved = self._folder / storage.safe_name(service_id), self.of(service_id)
            try:
                # The revision goes last, so a restart never finds it without the other keys.
                _write_identity(self._identities / service_id, saved.identity)
                if saved.knows_if_public:
                    _write_if_changed(self._public / service_id, b"".join(saved.public or ()))
                _write(path, saved)
            except OSError as error:
                # Left in place, the older file would bring a revoked key back after a restart.
                storage.remove(path)
                failure = error
                continue
            with watchdog.waiting(watchdog.DISK_S), self._lock:
                if service_id not in self._sets:
                    self._forget(service_id)
                elif self._sets[service_id] is saved:
                    storage.remove(self._notes / service_id)
                    self._unsaved.discard(service_id)
        if failure:
            raise failure

    def keep_only(self, service_ids: Collection[str]) -> None:
        for service_id in self._sets.keys() - set(service_ids):
            with watchdog.waiting(watchdog.DISK_S), self._lock:
                self._forget(service_id)

    def _forget(self, service_id: str) -> None:
        storage.remove(self._folder / service_id)
        storage.remove(self._notes / service_id)
        storage.remove(self._identities / service_id)
        storage.remove(self._public / service_id)
        self._unsaved.discard(service_id)
        self._sets.pop(service_id, None)

    def _note_revoked(self, service_id: str, key_ids: Collection[bytes]) -> None:
        if not key_ids:
            return
        try:
            with (self._notes / storage.safe_name(service_id)).open("a") as note:
                # Each ID starts a new line, so it never joins the remains of a failed write.
                note.writelines(f"\n{key_id.hex()}" for key_id in key_ids)
        except OSError:
            storage.remove(self._folder / service_id)


def _apply(page: KeyChanges, keys: dict[bytes, tuple[bytes, float]]) -> None:
    if page["reset"]:
        keys.clear()
    for change in page["changes"]:
        key_id, expires_at = bytes.fromhex(change["key_id"]), change["expires_at"]
        if change["key"] is None:
            keys.pop(key_id, None)
        else:
            expiry = datetime.fromisoformat(expires_at).timestamp() if expires_at else math.inf
            keys[key_id] = bytes.fromhex(change["key"]), expiry


def _identity_in(page: KeyChanges) -> Identity | None:
    pair = page.get("service_key")
    return Identity(bytes.fromhex(pair["public"]), bytes.fromhex(pair["private"])) if pair else None


def _public_in(page: KeyChanges) -> PublicKeys | None:
    if not (public := page.get("public")):
        return None
    return PublicKeys(*map(bytes.fromhex, (public["key_id"], public["key"], public["stamp_key"])))


def _write_identity(path: Path, identity: Identity | None) -> None:
    if identity is None:
        storage.remove(path)
    else:
        _write_if_changed(path, _IDENTITY.pack(identity.public, identity.private))


def _write_if_changed(path: Path, content: bytes) -> None:
    with watchdog.waiting(watchdog.DISK_S):
        unchanged = path.exists() and path.read_bytes() == content
    if not unchanged:
        with storage.replacing(path) as file:
            file.write(content)


def _read_identity(path: Path) -> Identity:
    try:
        return Identity(*_IDENTITY.unpack(path.read_bytes()))
    except struct.error:
        raise storage.DamagedFileError(path) from None


def _read_public(path: Path, revoked: Collection[bytes]) -> PublicKeys | None:
    content = path.read_bytes()
    try:
        public = PublicKeys(*_PUBLIC.unpack(content)) if content else None
    except struct.error:
        raise storage.DamagedFileError(path) from None
    return None if public and public.key_id.hex().encode() in revoked else public


def _write(path: Path, key_set: KeySet) -> None:
    with storage.replacing(path) as file:
        file.write(_HEADER.pack(key_set.revision))
        file.writelines(_RECORD.pack(key_id, *entry) for key_id, entry in key_set.keys.items())


def _read(path: Path, public_path: Path, revoked: Collection[bytes]) -> KeySet:
    content = path.read_bytes()
    try:
        (revision,) = _HEADER.unpack_from(content)
        records = _RECORD.iter_unpack(content[_HEADER.size :])
    except struct.error:
        raise storage.DamagedFileError(path) from None
    valid = (each for each in records if each[0].hex().encode() not in revoked)
    keys = {key_id: (key, expiry) for key_id, key, expiry in valid}
    if not public_path.exists():
        return KeySet(revision, keys, knows_if_public=False)
    return KeySet(revision, keys, public=_read_public(public_path, revoked))
