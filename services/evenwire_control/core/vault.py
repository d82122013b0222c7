"""Encryption at rest.

A file lists the keys, and the database names the one in use. So a new key can reach every machine
before any of them uses it, and a machine with the wrong file finds out as it starts.
"""

import hashlib
import secrets
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import select

from evenwire_control.access.models import RememberedAnswer
from evenwire_control.core import settings
from evenwire_control.core.database import Database, Transaction
from evenwire_control.core.errors import SetupError
from evenwire_control.core.files import write_private
from evenwire_control.gateways.models import GatewayFile
from evenwire_control.images.models import OwnImage
from evenwire_control.placement.models import ReplicaSet
from evenwire_control.services.models import ClientKey, ServiceKey

SealedRow = ClientKey | GatewayFile | OwnImage | RememberedAnswer | ReplicaSet | ServiceKey

# How many rows a rotation locks at once. A drain locks several replica sets, in its own order.
_SEALED_MODELS: dict[type[SealedRow], int] = {
    ClientKey: 1000,
    GatewayFile: 1,
    OwnImage: 100,
    RememberedAnswer: 1000,
    ReplicaSet: 1,
    ServiceKey: 1000,
}
_KEY_BYTES = 32
_NONCE_BYTES = 12


class Vault:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._ciphers: dict[str, AESGCM] = {}

    def prepare(self, db: Transaction) -> None:
        """Choose the first key of a new installation, and check that this process has the key."""
        if not settings.lock(db, settings.Key.ENCRYPTION_KEY):
            first = [*self._read()][-1] if self._path.exists() else self.add()
            settings.write(db, settings.Key.ENCRYPTION_KEY, first)
        self.require(self.active(db))

    def active(self, db: Transaction) -> str:
        """Return the fingerprint to seal with. A rotation waits for this transaction."""
        return settings.read(db, settings.Key.ENCRYPTION_KEY)

    def require(self, fingerprint: str) -> AESGCM:
        if fingerprint not in self._ciphers:
            self._ciphers = {name: AESGCM(key) for name, key in self._read().items()}
        if fingerprint not in self._ciphers:
            raise SetupError(
                f"{self._path} lacks encryption key {fingerprint}, which the database uses. "
                "Copy the file from a machine that has it."
            )
        return self._ciphers[fingerprint]

    def seal(self, row: SealedRow, secret: bytes, fingerprint: str) -> None:
        """Encrypt into `row`, bound to its ID so that it cannot be moved to another."""
        nonce = secrets.token_bytes(_NONCE_BYTES)
        row.sealed = nonce + self.require(fingerprint).encrypt(nonce, secret, row.id.encode())
        row.sealed_with = fingerprint

    def unseal(self, row: SealedRow) -> bytes:
        assert row.sealed is not None
        assert row.sealed_with is not None
        nonce, body = row.sealed[:_NONCE_BYTES], row.sealed[_NONCE_BYTES:]
        return self.require(row.sealed_with).decrypt(nonce, body, row.id.encode())

    def add(self) -> str:
        """Append a new key to the file, without using it yet."""
        keys = [*self._read().values()] if self._path.exists() else []
        key = secrets.token_bytes(_KEY_BYTES)
        self._write([*keys, key])
        return _fingerprint(key)

    def rotate(self, database: Database) -> int:
        """Switch to the file's last key, and return how many secrets were sealed again."""
        newest = [*self._read()][-1]
        with database.write() as db:
            settings.write(db, settings.Key.ENCRYPTION_KEY, newest)
        total = 0
        for model in _SEALED_MODELS:
            while count := self._reseal_batch(database, model, newest):
                total += count
        return total

    def prune(self, db: Transaction) -> int:
        """Remove the unused keys that precede the active one, and return how many."""
        keys = self._read()
        active = self.active(db)
        self.require(active)
        unused = {*[*keys][: [*keys].index(active)]}
        for model in _SEALED_MODELS:
            unused -= {*db.scalars(select(model.sealed_with).distinct())}
        self._write([key for name, key in keys.items() if name not in unused])
        return len(unused)

    def _reseal_batch(self, database: Database, model: type[SealedRow], fingerprint: str) -> int:
        with database.write() as db:
            query = (
                select(model).where(model.sealed_with != fingerprint).limit(_SEALED_MODELS[model])
            )
            rows: list[SealedRow] = [*db.scalars(query.with_for_update())]
            for row in rows:
                self.seal(row, self.unseal(row), fingerprint)
            return len(rows)

    def _read(self) -> dict[str, bytes]:
        try:
            keys = [bytes.fromhex(word) for word in self._path.read_text().split()]
        except OSError as error:
            raise SetupError(
                f"Cannot read the encryption keys in {self._path}: {error.strerror}. Every "
                "process needs the same file; set EVENWIRE_ENCRYPTION_KEY_FILE."
            ) from None
        except ValueError:
            keys = []
        if {len(key) for key in keys} != {_KEY_BYTES}:
            raise SetupError(f"{self._path} must hold one key of 64 hex digits on each line.")
        return {_fingerprint(key): key for key in keys}

    def _write(self, keys: list[bytes]) -> None:
        try:
            write_private(self._path, "".join(f"{key.hex()}\n" for key in keys).encode())
        except OSError as error:
            raise SetupError(
                f"Cannot write the encryption keys to {self._path}: {error.strerror}. If the file "
                "is mounted from elsewhere, such as a Kubernetes Secret, change it there."
            ) from None


def _fingerprint(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:16]
