"""Failures that the client and the command expect, and the exit code of each."""

from enum import IntEnum


class ExitCode(IntEnum):
    FAILED = 1
    USAGE = 2
    DENIED = 3
    NOT_FOUND = 4
    JOB_FAILED = 5
    OVER_BUDGET = 6
    TRY_LATER = 7
    INTERRUPTED = 130


class EvenwireError(Exception):
    """The message says what happened, to what, and what to do next."""

    exit_code = ExitCode.FAILED
