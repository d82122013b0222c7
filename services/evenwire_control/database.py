"""Transactions and notifications, alike on SQLite and PostgreSQL."""

import secrets
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError
from sqlalchemy.orm import Session

from evenwire_control.errors import SetupError
from evenwire_control.models import Base

CHANNEL = "evenwire"


class Transaction(Session):
    """A session that can leave work for after its commit."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine, expire_on_commit=False)
        self.topics: set[str] = set()
        self.after_commit: list[Callable[[], None]] = []

    def notify(self, topic: str) -> None:
        """Wake whoever waits on `topic`, in any process, if this transaction commits."""
        self.topics.add(topic)

    def add_unless_present(self, model: type[Base], **values: object) -> bool:
        """Insert a row, or wait for whoever is inserting the same key and return False."""
        dialect = sqlite if self.get_bind().dialect.name == "sqlite" else postgresql
        statement = dialect.insert(model).values(values).on_conflict_do_nothing()
        return self.execute(statement.returning(*model.__table__.primary_key)).first() is not None


class Database:
    def __init__(self, url: URL, *, check_connections: bool = False) -> None:
        self.url = url
        self.is_postgresql = url.get_backend_name() == "postgresql"
        self.origin = secrets.token_hex(8)
        """Tells this process's notifications from those of others."""
        self.on_topic: Callable[[str], None] = lambda topic: None
        make = _postgresql_engine if self.is_postgresql else _sqlite_engine
        self.engine = make(url, writes=True, check_connections=check_connections)
        # A read needs no transaction, which saves two round trips of its three.
        self._reader = make(url, writes=False, check_connections=check_connections)

    def read(self) -> Transaction:
        return Transaction(self._reader)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with Transaction(self.engine) as db:
            yield db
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
                yield connection.execution_options(isolation_level="REPEATABLE READ")
        else:
            with self._reader.connect() as connection:
                connection.exec_driver_sql("BEGIN")
                yield connection

    def drop_connections(self) -> None:
        self.engine.dispose()
        self._reader.dispose()


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def postgresql_url(text: str) -> URL:
    """Parse the operator's URL, without ever repeating it: it may hold a password."""
    refusal = SetupError("EVENWIRE_DATABASE_URL must look like postgresql://USER@HOST/DATABASE.")
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise refusal from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise refusal
    return url.set(drivername="postgresql+psycopg")


def _postgresql_engine(url: URL, *, writes: bool, check_connections: bool) -> Engine:
    return create_engine(
        url,
        isolation_level="READ COMMITTED" if writes else "AUTOCOMMIT",
        pool_size=8,
        max_overflow=0,
        pool_pre_ping=check_connections,
        connect_args={"connect_timeout": 5},
        hide_parameters=True,
    )


def _sqlite_engine(url: URL, *, writes: bool, check_connections: bool) -> Engine:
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
