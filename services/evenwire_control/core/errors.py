"""Every error code. Clients match on these, so a code never changes its meaning."""

from enum import StrEnum


class Code(StrEnum):
    BAD_REQUEST = "bad_request"
    UNAUTHENTICATED = "unauthenticated"
    FORBIDDEN = "forbidden"
    NOT_FOUND = "not_found"
    METHOD_NOT_ALLOWED = "method_not_allowed"
    TOO_LARGE = "too_large"
    INVALID = "invalid"
    TENANT_REQUIRED = "tenant_required"
    IDEMPOTENCY_KEY_REUSED = "idempotency_key_reused"
    NAME_TAKEN = "name_taken"
    IN_USE = "in_use"
    STALE_VERSION = "stale_version"
    CONFLICT = "conflict"
    NO_ENDPOINT = "no_endpoint"
    NO_HOST_FITS = "no_host_fits"
    USAGE_MISSING = "usage_missing"
    QUOTA_EXCEEDED = "quota_exceeded"
    RATE_LIMITED = "rate_limited"
    INTERNAL = "internal"
    UNAVAILABLE = "unavailable"
    DISK_FULL = "disk_full"
    HASH_MISMATCH = "hash_mismatch"
    CONTENT_MISSING = "content_missing"

    # Only jobs fail with these.
    BAD_CORPUS = "bad_corpus"
    TOO_FEW_OBJECTS = "too_few_objects"
    BAD_SCHEDULE = "bad_schedule"
    BAD_TRACES = "bad_traces"
    CRAWL_FAILED = "crawl_failed"
    MISMATCH = "mismatch"
    NO_BROWSER = "no_browser"
    OUTDATED = "outdated"
    OVER_BUDGET = "over_budget"
    WORKER_LOST = "worker_lost"


class ControlError(Exception):
    """A refusal. Its text is fit to show to the caller."""

    def __init__(self, code: Code, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail


class SetupError(Exception):
    """The control plane is set up wrongly. Its text is one line for the operator."""


def not_found(noun: str, identifier: str) -> ControlError:
    return ControlError(Code.NOT_FOUND, f"There is no {noun} {identifier}.")
