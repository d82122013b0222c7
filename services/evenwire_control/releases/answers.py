"""What the API says about releases."""

from evenwire_control.core.answers import Owned


class Release(Owned):
    """Published content with its schedule set. Neither ever changes."""

    service_id: str
    job_id: str
    """The publish that made it. That job's resource is a deploy, which has the figures."""
    schedule_set_id: str
    """Its schedule set, which is no other release's."""
    manifest: str
    """The SHA-256 of its manifest. Equal files under equal names give an equal manifest."""
    files: int
    """How many files it has."""
    total_bytes: int
    """The sum of its files' sizes."""
    live: bool
    """Whether it is the one that its service has in force."""
