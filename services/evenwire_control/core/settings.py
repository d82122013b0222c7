"""The installation's single values. A migration creates each row that `lock_or_add` does not."""

from enum import StrEnum

from sqlalchemy import select, update

from evenwire_control.core.database import Transaction
from evenwire_control.core.models import Setting


class Key(StrEnum):
    NEXT_SID = "next_sid"
    ENCRYPTION_KEY = "encryption_key"
    CLOSED_BEFORE = "closed_before"
    PLACEMENT = "placement"
    """Has no value: it is there to be locked."""
    SWEEPER = "sweeper"
    """Which worker process runs the sweeps, and until when."""
    NAMING = "naming"
    """How the API names services, which the worker that runs the repoint hook must match."""
    ROUTES = "routes"
    """Changes whenever what gateways must know does."""
    DOMAINS = "domains"
    """Has no value: it is locked to change which service has a name."""
    STORE = "store"
    """Where the API keeps uploaded files, for workers, which have no state folder."""
    BACKUP_UNTIL = "backup_until"
    """Until when a running backup keeps the store from deleting anything."""


def read(db: Transaction, key: Key) -> str:
    """Read a value, and keep it from changing until the transaction ends."""
    query = select(Setting.value).where(Setting.name == key)
    return db.scalars(query.with_for_update(read=True)).one()


def lock(db: Transaction, key: Key) -> str:
    """Read a value in order to change it, once every transaction that relies on it has ended."""
    return db.scalars(select(Setting.value).where(Setting.name == key).with_for_update()).one()


def lock_or_add(db: Transaction, key: Key) -> str:
    """Do as `lock` does for a value that is empty until a running process first writes it."""
    db.add_unless_present(Setting, name=key, value="")
    return lock(db, key)


def write(db: Transaction, key: Key, value: str) -> None:
    db.execute(update(Setting).where(Setting.name == key).values(value=value))
