"""Transactions and notifications, alike on SQLite and PostgreSQL."""

import secrets
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, select, update
from sqlalchemy.dialects.postgresql import Insert as PostgresqlInsert
from sqlalchemy.dialects.sqlite import Insert as SqliteInsert
from sqlalchemy.orm import Session

from evenwire_control.core import outages, postgresql
from evenwire_control.core.config import DATABASE_TIMEOUT_S
from evenwire_control.core.models import Base, Setting

CHANNEL = "evenwire"

_IDLE_WRITERS = 2
_IDLE_READERS = 1


class Transaction(Session):
    """A session that can leave work for after its commit."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine, expire_on_commit=False)
        self.topics: set[str] = set()
        self.revoked: set[str] = set()
        """What this transaction revokes; see `revocations`."""
        self.stamps: set[str] = set()
        """The settings that take a new random value if this transaction commits."""
        self.after_commit: list[Callable[[], None]] = []
        self.take_time: Callable[[], None] = lambda: None
        """Lifts this transaction's time limits; see `Database.take_time`."""

    def notify(self, topic: str) -> None:
        """Wake whoever waits on `topic`, in any process, if this transaction commits."""
        self.topics.add(topic)

    def insert(self, model: type[Base]) -> SqliteInsert | PostgresqlInsert:
        """Start an insert that can say what to do on a conflict."""
        is_sqlite = self.get_bind().dialect.name == "sqlite"
        return SqliteInsert(model) if is_sqlite else PostgresqlInsert(model)

    def add_unless_present(self, model: type[Base], **values: object) -> bool:
        """Insert a row, or wait for whoever is inserting the same key and return False."""
        statement = self.insert(model).values(values).on_conflict_do_nothing()
        return self.execute(statement.returning(*model.__table__.primary_key)).first() is not None


class Database:
    def __init__(
        self, url: URL, *, timeout_s: float = DATABASE_TIMEOUT_S, for_jobs: bool = False
    ) -> None:
        self.url = url
        self.is_postgresql = url.get_backend_name() == "postgresql"
        self.origin = secrets.token_hex(8)
        """Tells this process's notifications from those of others."""
        self.on_topic: Callable[[str], None] = lambda topic: None
        self.on_revoking: Callable[[set[str]], None] = lambda revoked: None
        self.outages = outages.Watch()
        self._limits = postgresql.Limits.from_timeout(timeout_s)
        self._patient = self._limits.patient()
        if for_jobs:
            # A worker's statements may run long, but an idle transaction still times out, so that a
            # worker that has vanished gives up its locks.
            self._limits = replace(self._patient, idle_s=timeout_s)
        self.engine = self._make_engine(writes=True, check_connections=for_jobs)
        # A read needs no transaction, which saves two round trips of its three.
        self._reader = self._make_engine(writes=False, check_connections=for_jobs)

    def read(self) -> Transaction:
        return Transaction(self._reader)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with Transaction(self.engine) as db:
            if self.is_postgresql:
                postgresql.limit(db.connection(), self._limits)
                db.take_time = lambda: self.take_time(db.connection())
            yield db
            db.flush()
            if db.revoked:
                self.on_revoking(db.revoked)
            # These rows are locked last, so they are held only briefly and cause no deadlock.
            for name in sorted(db.stamps):
                db.execute(update(Setting).filter_by(name=name).values(value=secrets.token_hex(8)))
            if self.is_postgresql:
                for topic in db.topics:
                    db.execute(select(func.pg_notify(CHANNEL, f"{self.origin} {topic}")))
            db.commit()
        for topic in db.topics:
            self.on_topic(topic)
        for action in db.after_commit:
            action()

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Yield a connection that sees one moment, and holds up no writer."""
        if self.is_postgresql:
            with self.engine.connect() as connection:
                self.take_time(connection.execution_options(isolation_level="REPEATABLE READ"))
                yield connection
        else:
            with self._reader.connect() as connection:
                connection.exec_driver_sql("BEGIN")
                yield connection

    def take_time(self, connection: Connection) -> None:
        """Give a transaction whose work grows with the data the time that it needs."""
        if self.is_postgresql:
            postgresql.limit(connection, self._patient)

    def release_idle_connections(self) -> None:
        """Hand back what a burst opened, which a pooler's other clients may be waiting for."""
        postgresql.trim(self.engine, _IDLE_WRITERS)
        postgresql.trim(self._reader, _IDLE_READERS)

    def drop_connections(self) -> None:
        self.engine.dispose()
        self._reader.dispose()

    def _make_engine(self, *, writes: bool, check_connections: bool) -> Engine:
        if self.is_postgresql:
            engine = postgresql.make_engine(
                self.url, self._limits, writes=writes, check_connections=check_connections
            )
        else:
            engine = _sqlite_engine(self.url, writes=writes)
        event.listen(engine, "handle_error", self.outages.on_error)
        return engine


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def _sqlite_engine(url: URL, *, writes: bool) -> Engine:
    engine = create_engine(
        url,
        pool_size=8,
        max_overflow=-1,
        connect_args={"timeout": 60, "isolation_level": None},
        hide_parameters=True,
    )
    event.listen(engine, "connect", _configure_sqlite)
    if writes:
        # SQLite has no row locks. Taking its one write lock at the start stands in for them all.
        event.listen(engine, "begin", partial(_run, "BEGIN IMMEDIATE"))
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")


def _run(statement: str, connection: Connection) -> None:
    connection.exec_driver_sql(statement)
