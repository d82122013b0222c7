"""Wakes the requests that wait on a topic, whichever process changed it."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psycopg

from evenwire_control.database import CHANNEL, Database

_RECONNECT_S = 0.5
# A connection that only listens would otherwise never notice that its server has gone.
_KEEPALIVES = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}

log = logging.getLogger(__name__)


class Hub:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._listeners: dict[str, set[Callable[[], None]]] = defaultdict(set)
        self.closing = False

    def listen(self, topic: str, listener: Callable[[], None]) -> None:
        self._listeners[topic].add(listener)

    @contextmanager
    def subscribe(self, topic: str) -> Iterator[asyncio.Event]:
        """Yield an event that each notification sets. Subscribe first, and then read."""
        event = asyncio.Event()
        self.listen(topic, event.set)
        try:
            yield event
        finally:
            self._listeners[topic].discard(event.set)
            if not self._listeners[topic]:
                del self._listeners[topic]

    def close(self) -> None:
        """End every wait, so that the server can stop."""
        self.closing = True
        self._wake_all()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()

        def from_any_thread(topic: str) -> None:
            # A worker's thread may commit after the loop has closed, when nobody is waiting.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(self._wake, topic)

        self._database.on_topic = from_any_thread
        while self._database.is_postgresql:
            try:
                await self._relay()
            except psycopg.OperationalError:
                log.warning("Lost the database's notifications. Reconnecting.")
                self._database.drop_connections()
                await asyncio.sleep(_RECONNECT_S)

    async def _relay(self) -> None:
        engine = self._database.engine
        _, options = engine.dialect.create_connect_args(engine.url)
        options = {"connect_timeout": 5, **_KEEPALIVES, **options, "autocommit": True}
        async with await psycopg.AsyncConnection.connect(**options) as connection:
            await connection.execute(f"LISTEN {CHANNEL}")
            # Anything may have changed while nobody was listening.
            self._wake_all()
            async for notification in connection.notifies():
                origin, _, topic = notification.payload.partition(" ")
                if origin != self._database.origin:
                    self._wake(topic)

    def _wake(self, topic: str) -> None:
        for listener in self._listeners.get(topic, ()):
            listener()

    def _wake_all(self) -> None:
        for topic in self._listeners:
            self._wake(topic)


async def woken(event: asyncio.Event, seconds: float) -> bool:
    """Wait for the event and reset it. Return False if the time ran out."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    was_set = event.is_set()
    event.clear()
    return was_set
