"""A browser in another process, whose only way to the site is a pair of pipes.

Each message is a line of JSON. The reader sends the URLs to open. The browser then asks for URLs,
one at a time, and gets each answer's head and body. It ends with its visits, or with an error.
"""

import json
from collections.abc import Sequence
from typing import IO, Any

from evenwire_clustering.corpus.sites import facts
from evenwire_clustering.corpus.sites.answers import Answer
from evenwire_clustering.corpus.sites.scripts import Browse, Serve, Visit
from evenwire_clustering.errors import BrowserError

_LONGEST_LINE = 1 << 26
_LONGEST_CAUSE = 300


def browse_over(
    incoming: IO[bytes], outgoing: IO[bytes], urls: Sequence[str], serve: Serve
) -> list[Visit]:
    """The reader's end. Pages may have taken the other over, so nothing that it says is trusted."""
    _send(outgoing, list(urls))
    while True:
        match _receive(incoming):
            case {"get": str(url)}:
                _send_answer(outgoing, serve(url))
            case {"visits": list(visits)} if len(visits) == len(urls):
                return [*map(_visit, visits)]
            case {"error": str(cause)}:
                raise BrowserError(" ".join(cause[:_LONGEST_CAUSE].split()))
            case _:
                raise _broken()


def browse_for(incoming: IO[bytes], outgoing: IO[bytes], browse: Browse) -> None:
    """The browser's end."""

    def serve(url: str) -> Answer | None:
        _send(outgoing, {"get": url})
        if (head := _receive(incoming)) is None:
            return None
        body = incoming.read(head["size"])
        return Answer(**head, read=lambda: body)

    try:
        visits = browse(_receive(incoming), serve)
    except Exception as error:
        _send(outgoing, {"error": str(error)})
    else:
        _send(outgoing, {"visits": [*map(facts.dump_visit, visits)]})


def _send_answer(outgoing: IO[bytes], answer: Answer | None) -> None:
    if answer is None:
        _send(outgoing, None)
        return
    body = b"" if answer.is_played else answer.body
    head = {name: getattr(answer, name) for name in ("status", "media_type", "location")}
    _send(outgoing, head | {"size": len(body)}, body)


def _send(outgoing: IO[bytes], message: object, body: bytes = b"") -> None:
    try:
        outgoing.writelines([facts.as_json(message), b"\n", body])
        outgoing.flush()
    except BrokenPipeError:
        raise _broken() from None


def _receive(incoming: IO[bytes]) -> Any:
    try:
        return json.loads(incoming.readline(_LONGEST_LINE))
    except (ValueError, RecursionError):
        raise _broken() from None


def _visit(fields: Any) -> Visit:
    try:
        return facts.load_visit(fields)
    except (KeyError, TypeError):
        raise _broken() from None


def _broken() -> BrowserError:
    return BrowserError("The browser stopped before it had opened every page.")
