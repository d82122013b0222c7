"""What is wrong on this host just now, for its log and for operators."""

import logging
import threading

log = logging.getLogger(__name__)

MAX_MESSAGE = 2000


class Problems:
    """Keeps one message for each subject, so that a lasting problem is logged only once."""

    def __init__(self) -> None:
        self._messages: dict[str, str] = {}
        self._lock = threading.Lock()

    def note(self, subject: str, cause: object) -> None:
        message = f"{subject}: {cause}"
        with self._lock:
            if self._messages.get(subject) != message:
                log.warning("%s", message)
            self._messages[subject] = message

    def clear(self, subject: str) -> None:
        with self._lock:
            if self._messages.pop(subject, None) is not None:
                log.info("%s: working again", subject)

    def summary(self) -> str | None:
        with self._lock:
            return "; ".join(self._messages.values())[:MAX_MESSAGE] or None
