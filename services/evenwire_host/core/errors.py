"""Failures that the agent expects, and can explain to an operator."""


class HostError(Exception):
    """Something on this host failed. The message says what, and what to do."""


class UsageError(HostError):
    """The options or the config file are wrong."""

    exit_code = 2


class GuestError(HostError):
    """A guest cannot run or be served. Its tenant reads the message, so that names no host."""
