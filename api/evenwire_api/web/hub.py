"""Wakes the requests that wait on a topic, whichever process changed it.

A `LISTEN` can die in silence. So each process notifies itself every second, through another
connection. While those echoes stay away, it looks for changes itself.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress

import psycopg
from sqlalchemy import func, select

from evenwire_control.core import postgresql
from evenwire_control.core.database import CHANNEL, Database
from evenwire_control.core.outages import DATABASE_DOWN
from evenwire_control.fleet.generations import host_topic
from evenwire_control.fleet.models import Host

_TICK_S = 1.0
_SILENCE_S = 3.0
_CUT_OFF_S = 10.0
_RECONNECT_S = 0.5
_HOSTS = host_topic("")

Streams = dict[str, tuple[int, str | None]]
"""The generation and the stream of each host that this process serves, by the host's topic."""

log = logging.getLogger(__name__)


class Hub:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._listeners: dict[str, set[Callable[[], None]]] = defaultdict(set)
        self._echoes = f"{CHANNEL}_{database.origin}"
        self._deaf = False
        self._reached_at = time.monotonic()
        self.closing = False

    @property
    def cut_off(self) -> bool:
        """Whether this process has no way left to learn of a change."""
        return self._deaf and time.monotonic() - self._reached_at > _CUT_OFF_S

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
        async with asyncio.TaskGroup() as group:
            group.create_task(self._look_for_changes())
            if self._database.is_postgresql:
                group.create_task(self._keep_listening())
                group.create_task(self._wake_while_deaf())

    async def _keep_listening(self) -> None:
        while True:
            try:
                await self._relay()
            except (psycopg.Error, TimeoutError) as error:
                self._note_deafness(error)
            await asyncio.sleep(_RECONNECT_S)

    async def _relay(self) -> None:
        engine = self._database.engine
        _, options = engine.dialect.create_connect_args(engine.url)
        options = {**postgresql.CONNECT_OPTIONS, **options, "autocommit": True}
        # An alarm reports the silence, because the timeout first closes the hung connection, which
        # is slow, and revocations must fall back to polling at once.
        loop = asyncio.get_running_loop()
        alarm = loop.call_later(_SILENCE_S, self._note_deafness, TimeoutError())
        try:
            async with asyncio.timeout(2 * _SILENCE_S):
                connection = await psycopg.AsyncConnection.connect(**options)
            try:
                async with asyncio.timeout(2 * _SILENCE_S):
                    await connection.execute(f"LISTEN {CHANNEL}; LISTEN {self._echoes}")
                alarm.cancel()
                await self._hear(connection)
            finally:
                await connection.close()
        finally:
            alarm.cancel()

    async def _hear(self, connection: psycopg.AsyncConnection) -> None:
        """Pass notifications on, until the echoes stop."""
        echoed_at, caught_up = time.monotonic(), False
        while time.monotonic() - echoed_at < _SILENCE_S:
            async for notification in connection.notifies(timeout=_TICK_S):
                origin, _, topic = notification.payload.partition(" ")
                if notification.channel == self._echoes:
                    echoed_at = time.monotonic()
                    if not caught_up:
                        caught_up = True
                        self._note_hearing()
                elif origin != self._database.origin:
                    self._wake(topic)
        raise TimeoutError

    def _note_hearing(self) -> None:
        if self._deaf:
            log.info("The database's notifications arrive again.")
        self._deaf = False
        # Anything may have changed while nobody was listening.
        self._wake_all()

    def _note_deafness(self, error: Exception) -> None:
        if self._deaf:
            return
        self._deaf = True
        cause = str(error).partition("\n")[0] or (
            "none arrives, as behind a failed network or a pooler in transaction mode"
        )
        log.warning("Lost the database's notifications: %s. Polling until they return.", cause)
        # The failure that ended the listener has probably ended the pool's connections too.
        self._database.drop_connections()

    async def _wake_while_deaf(self) -> None:
        """This needs no database, so a remembered token is forgotten even if every query hangs."""
        while True:
            await asyncio.sleep(_TICK_S)
            if self._deaf:
                for topic in self._listeners:
                    if self.cut_off or not topic.startswith(_HOSTS):
                        self._wake(topic)

    async def _look_for_changes(self) -> None:
        """Wake hosts by one query for them all. SQLite needs this to hear of a command's change."""
        loop, before = asyncio.get_running_loop(), Streams()
        # Polling has its own thread, because a rush of requests can fill the shared ones.
        thread = ThreadPoolExecutor(1, "hub")
        while True:
            with suppress(*DATABASE_DOWN):
                streams = await loop.run_in_executor(thread, self._tick)
                self._reached_at = time.monotonic()
                if streams is not None:
                    for topic in filter(lambda topic: topic.startswith(_HOSTS), self._listeners):
                        if topic not in streams or streams[topic] != before.get(topic):
                            self._wake(topic)
                    before = streams
            await asyncio.sleep(_TICK_S)

    def _tick(self) -> Streams | None:
        database, notifies = self._database, self._database.is_postgresql
        if notifies:
            database.release_idle_connections()
        with (
            database.read() as db,
            postgresql.hurried(db.connection(), _SILENCE_S) if notifies else nullcontext(),
        ):
            if notifies:
                db.execute(select(func.pg_notify(self._echoes, "")))
                if not self._deaf:
                    return None
            here = select(Host.id, Host.generation, Host.stream_id)
            rows = db.execute(here.filter_by(process_id=database.origin))
            return {host_topic(host): (generation, stream) for host, generation, stream in rows}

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
