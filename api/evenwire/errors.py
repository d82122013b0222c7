"""Failures that the client and the command expect, and the exit code of each."""

from enum import IntEnum


class ExitCode(IntEnum):
    FAILED = 1
    USAGE = 2
    DENIED = 3
    NOT_FOUND = 4
    WORK_FAILED = 5
    OVER_BUDGET = 6
    TRY_LATER = 7
    INTERRUPTED = 130


class EvenwireError(Exception):
    """The message says what happened, to what, and what to do next."""

    exit_code = ExitCode.FAILED


class UsageError(EvenwireError):
    """The command's options do not go together."""

    exit_code = ExitCode.USAGE


class NoTokenError(EvenwireError):
    """The command was given no token."""

    exit_code = ExitCode.DENIED


class UnreachableError(EvenwireError):
    """The control plane gave no answer."""

    exit_code = ExitCode.TRY_LATER


class WaitTimeoutError(EvenwireError):
    """Work did not end within the time allowed. It carries on."""

    exit_code = ExitCode.TRY_LATER


class ApiError(EvenwireError):
    """The API refused a request. Match on `code`, which is stable, and not on the text."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(f"{detail} ({code})")
        self.status = status
        self.code = code
        self.detail = detail
        if status in (401, 403):
            self.exit_code = ExitCode.DENIED
        elif status == 404:
            self.exit_code = ExitCode.NOT_FOUND
        elif status == 429 or status >= 500:
            self.exit_code = ExitCode.TRY_LATER


class WorkFailedError(EvenwireError):
    """A job, a rollout or a guest was accepted, and then failed or was cancelled."""

    exit_code = ExitCode.WORK_FAILED


class MismatchError(WorkFailedError):
    """A check found that a schedule set does not describe the site that it is for."""


class NoBrowserError(WorkFailedError):
    """A publish needed a browser's pass, and the server could not make one."""


class OverBudgetError(EvenwireError):
    """A deploy would pad more than its limit allows."""

    exit_code = ExitCode.OVER_BUDGET
