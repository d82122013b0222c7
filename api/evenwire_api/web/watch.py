"""A host's stream of generations. While the host is idle, it touches no database."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress

import anyio
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from evenwire_api.web.call import Call
from evenwire_api.web.hub import woken
from evenwire_api.web.metrics import Metrics
from evenwire_control.core.outages import DATABASE_DOWN
from evenwire_control.fleet import generations, streams
from evenwire_control.fleet.protocol import DesiredState, WatchEvent
from evenwire_control.placement import desired

HEARTBEAT_S = 15

_HEARTBEAT = '{"type": "heartbeat"}\n'


class WatchResponse(StreamingResponse):
    media_type = "application/x-ndjson"

    def __init__(self, lines: AsyncGenerator[str, None], status_code: int = 200) -> None:
        # The header keeps a reverse proxy from holding lines back.
        super().__init__(lines, status_code, {"X-Accel-Buffering": "no"})
        self._lines = lines

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Stop as soon as the host hangs up, not at the next line that fails to reach it."""
        async with aclosing(self._lines), anyio.create_task_group() as group:

            async def stream() -> None:
                await self.stream_response(send)
                group.cancel_scope.cancel()

            group.start_soon(stream)
            await self.listen_for_disconnect(receive)
            group.cancel_scope.cancel()


async def events(call: Call, stream_id: str) -> AsyncGenerator[str, None]:
    """Yield the stream's lines. If the database fails it ends, and the host connects again."""
    metrics: Metrics = call.request.app.state.metrics
    with metrics.streams.track_inprogress(), suppress(*DATABASE_DOWN):
        try:
            async for state in _states(call, stream_id):
                if state is None:
                    yield _HEARTBEAT
                else:
                    metrics.pushes.inc()
                    yield WatchEvent(type="state", state=state).as_line()
        finally:
            if not call.hub.cut_off:
                with anyio.CancelScope(shield=True):
                    await run_in_threadpool(lambda: call.report(streams.disconnect, stream_id))


async def _states(call: Call, stream_id: str) -> AsyncIterator[DesiredState | None]:
    """Yield each new generation, and None after each idle spell."""

    def look() -> DesiredState | None:
        with call.reading() as scope:
            return desired.desired_state(scope, call.host_id, stream_id)

    sent = None
    with call.hub.subscribe(generations.host_topic(call.host_id)) as changed:
        # A process that cannot hear of changes ends its streams, so that hosts connect to another.
        # Otherwise they would take its heartbeats to mean that nothing has changed.
        while not (call.hub.closing or call.hub.cut_off) and (
            state := await run_in_threadpool(look)
        ):
            if state.generation != sent:
                sent = state.generation
                yield state
            while not await woken(changed, HEARTBEAT_S):
                yield None
