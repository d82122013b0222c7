"""Errors that bad input causes. Each message is fit to show to the person who gave the input."""


class ClusteringError(ValueError):
    """The base of every error that this package raises on purpose."""


class CorpusError(ClusteringError):
    """A corpus is unreadable, malformed or ambiguous."""


class BrowserError(ClusteringError):
    """The browser that opens a site's pages failed."""


class LimitError(ClusteringError):
    """An input is past a documented limit."""


class TooFewObjectsError(ClusteringError):
    """There are not enough objects or titles to fill one cluster."""


class MismatchError(ClusteringError):
    """A listing or its schedules plainly do not describe the site that they are for."""


class ScheduleError(ClusteringError):
    """A schedule or a schedule database breaks the format's rules."""


class TraceError(ClusteringError):
    """Traces are malformed, or too few for what was asked."""


def quoted(text: str, limit: int = 80) -> str:
    """Quote a user's text for a message: short, and with control characters escaped."""
    return repr(text if len(text) <= limit else text[:limit] + "…")
