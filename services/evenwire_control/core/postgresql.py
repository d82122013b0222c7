"""Connections to PostgreSQL, on which every wait has an end.

The server enforces the limits of a transaction, so a process that vanishes loses its locks. The
client has a deadline too, because a proxy can swallow a statement and keep the socket open.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self, TypeVar, cast

import psycopg
from psycopg.abc import PQGen
from sqlalchemy import URL, Connection, Engine, QueuePool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError
from sqlalchemy.util.queue import Empty

from evenwire_control.core.errors import SetupError

Result = TypeVar("Result")

CONNECT_OPTIONS: dict[str, Any] = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    # A pooler in transaction mode would send a prepared statement's name to another session.
    "prepare_threshold": None,
}
POOL_SIZE = 8

_PATIENT_FACTOR = 180
_ANSWER_MARGIN_S = 5


@dataclass(frozen=True, slots=True)
class Limits:
    idle_s: float
    """Between two statements of a transaction."""
    lock_s: float
    statement_s: float

    @classmethod
    def from_timeout(cls, seconds: float) -> Self:
        return cls(idle_s=seconds, lock_s=seconds / 2, statement_s=seconds * 3)

    def patient(self) -> "Limits":
        """For work that grows with the data: an hour, by default, for a statement or a lock."""
        longest = self.idle_s * _PATIENT_FACTOR
        return Limits(idle_s=longest / 12, lock_s=longest, statement_s=longest)

    def as_sql(self, scope: str) -> str:
        seconds = {
            "idle_in_transaction_session_timeout": self.idle_s,
            "lock_timeout": self.lock_s,
            "statement_timeout": self.statement_s,
            # A client that vanishes in the middle of a message is not idle, so TCP must end it.
            "tcp_user_timeout": self.idle_s,
            "tcp_keepalives_idle": max(1, self.idle_s // 2),
            "tcp_keepalives_interval": max(1, self.idle_s // 4),
        }
        return "; ".join(
            f"SET {scope} {name} = '{value * 1000:.0f}ms'" for name, value in seconds.items()
        )


class NoAnswer(psycopg.OperationalError):
    """The connection stayed open, but nothing came back in time."""


class _Connection(psycopg.Connection[Any]):
    patience_s: float

    def wait(self, gen: PQGen[Result], *args: Any, **options: Any) -> Result:
        try:
            return super().wait(gen, *args, **{**options, "timeout": self.patience_s})
        except psycopg.errors._WaitTimeout:
            self.pgconn.finish()
            cause = "a pooler may have no connection free, or the network may have failed"
            raise NoAnswer(f"no answer within {self.patience_s:g} s: {cause}") from None


class _Pool(QueuePool):
    # The pool would otherwise log under this package's name, and so at Evenwire's level.
    _sqla_logger_namespace = "sqlalchemy.pool"

    def trim(self, keep: int) -> None:
        with suppress(Empty):
            while self.checkedin() > keep:
                self._pool.get(block=False).close()
                self._dec_overflow()


def parse_url(text: str, variable: str = "EVENWIRE_DATABASE_URL") -> URL:
    """Parse the operator's URL, without ever repeating it: it may hold a password."""
    refusal = SetupError(f"{variable} must look like postgresql://USER@HOST/DATABASE.")
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise refusal from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise refusal
    return url.set(drivername="postgresql+psycopg")


def make_engine(url: URL, limits: Limits, *, writes: bool, check_connections: bool) -> Engine:
    engine = create_engine(
        url,
        isolation_level="READ COMMITTED" if writes else "AUTOCOMMIT",
        poolclass=_Pool,
        pool_size=POOL_SIZE,
        max_overflow=0,
        pool_timeout=limits.idle_s,
        pool_pre_ping=check_connections,
        connect_args=CONNECT_OPTIONS,
        hide_parameters=True,
    )

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, args: Any, options: Any) -> _Connection:
        connection = _Connection.connect(*args, **options, autocommit=True)
        # The limits are set by a statement, because PgBouncer refuses them as start-up options.
        # That statement waits while PgBouncer has no server free, so it needs a deadline too.
        connection.patience_s = max(limits.lock_s, _ANSWER_MARGIN_S)
        connection.execute(limits.as_sql("SESSION"))
        connection.autocommit = False
        connection.patience_s = limits.statement_s + _ANSWER_MARGIN_S
        return connection

    @event.listens_for(engine, "checkout")
    def reset_patience(connection: Any, *_details: object) -> None:
        connection.patience_s = limits.statement_s + _ANSWER_MARGIN_S

    return engine


def limit(connection: Connection, limits: Limits) -> None:
    """Set the limits of one transaction. Behind a pooler, the session's may be another's."""
    _driver(connection).patience_s = limits.statement_s + _ANSWER_MARGIN_S
    with hurried(connection, max(limits.lock_s, _ANSWER_MARGIN_S)):
        connection.exec_driver_sql(limits.as_sql("LOCAL"))


@contextmanager
def hurried(connection: Connection, seconds: float) -> Iterator[None]:
    """Give up on the connection if a statement has no answer within `seconds`."""
    driver = _driver(connection)
    usual, driver.patience_s = driver.patience_s, seconds
    try:
        yield
    finally:
        driver.patience_s = usual


def trim(engine: Engine, keep: int) -> None:
    """Close the idle connections beyond `keep`."""
    cast(_Pool, engine.pool).trim(keep)


def _driver(connection: Connection) -> _Connection:
    return cast(_Connection, connection.connection.driver_connection)
