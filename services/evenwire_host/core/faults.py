"""What is wrong on this host just now, for its log and for operators."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

log = logging.getLogger(__name__)

MAX_MESSAGE = 2000
REMEMBERED_S = 600.0
"""How long a hang that was mended stays in the status, so that someone can still see it."""


def time_of_day() -> str:
    return datetime.now(UTC).strftime("%H:%M:%S UTC")


class Faults:
    """Keeps one message for each subject, so that a lasting fault is logged only once."""

    def __init__(self) -> None:
        self._messages: dict[str, str] = {}
        self._shown_until: dict[str, float] = {}
        self._lock = threading.Lock()

    def note(self, subject: str, cause: object, seconds: float = math.inf) -> None:
        """The message stays until it is cleared, or for `seconds`."""
        message = f"{subject}: {cause}"
        with self._lock:
            if self._messages.get(subject) != message:
                log.warning("%s", message)
            self._messages[subject] = message
            self._shown_until[subject] = time.monotonic() + seconds

    def clear(self, subject: str) -> None:
        with self._lock:
            if self._messages.pop(subject, None) is not None:
                del self._shown_until[subject]
                log.info("%s: working again", subject)

    @contextmanager
    def reporting(self, subject: str) -> Iterator[None]:
        """A full or failing disk is reported, and stops nothing that can go on from memory."""
        try:
            yield
        except OSError as error:
            self.note(subject, error)
        else:
            self.clear(subject)

    def summary(self) -> str | None:
        with self._lock:
            now = time.monotonic()
            shown = (text for each, text in self._messages.items() if now < self._shown_until[each])
            return "; ".join(shown)[:MAX_MESSAGE] or None
