"""The timing defences: their names, what each asks of an instance, and a domain's arithmetic."""

from enum import StrEnum
from typing import Literal, Protocol

SHORTEST_INTERVAL_US = 250
LONGEST_INTERVAL_US = 1_000_000
LOWEST_SPEED = 10**6
HIGHEST_SPEED = 10**9


class Defence(StrEnum):
    MITIGATION_DOMAIN = "mitigation-domain"
    MEDIAN_TIMING = "median-timing"
    TIME_BLURRING = "time-blurring"
    MINIMUM_RUN_TIME = "minimum-run-time"
    CLEANSING = "cleansing"


DETERMINISTIC = (Defence.MITIGATION_DOMAIN, Defence.MEDIAN_TIMING)
"""Their guests count time in instructions, on one virtual CPU, and never see the host's clock."""
EMULATED = (*DETERMINISTIC, Defence.TIME_BLURRING)
"""Hosts can enforce these only on a guest under software emulation."""

LapseCause = Literal[
    "missed-deadlines",
    "lost-replica",
    "crowded-core",
    "sibling-thread",
    "changed-floor",
]
"""Why a host says that a defence is not holding."""
LAPSE_REASONS = {
    "missed-deadlines": "the guest has lately missed deadlines, and each can tell it of the host",
    "lost-replica": "a replica is lost, until a new set takes over",
    "crowded-core": "other work has lately shared the guest's core",
    "sibling-thread": "its host runs more than one thread on a core",
    "changed-floor": "its host has lately not kept the floor",
    "withdrawn": "its host no longer offers it",
}
"""What a tenant is told of each cause. None says who else is on the host, or how many."""


class Policy(Protocol):
    """An instance, or the request for one."""

    @property
    def mitigation_domain(self) -> str | None: ...
    @property
    def median_timing(self) -> bool | None: ...
    @property
    def time_blurring(self) -> bool: ...
    @property
    def min_run_us(self) -> int | None: ...
    @property
    def cleansing(self) -> str | None: ...


def chosen(policy: Policy) -> list[Defence]:
    choices = {
        Defence.MITIGATION_DOMAIN: policy.mitigation_domain,
        Defence.MEDIAN_TIMING: policy.median_timing,
        Defence.TIME_BLURRING: policy.time_blurring,
        Defence.MINIMUM_RUN_TIME: policy.min_run_us,
        Defence.CLEANSING: policy.cleansing,
    }
    return [defence for defence, choice in choices.items() if choice]


def enforced_speed(instructions_per_second: int) -> int:
    """Round down to a speed that a host can keep: an instruction takes 2^k virtual nanoseconds."""
    nanoseconds = -(-HIGHEST_SPEED // instructions_per_second)
    return HIGHEST_SPEED >> (nanoseconds - 1).bit_length()


def leak_bound(interval_us: int) -> float:
    """Return the bits a second that can leave a domain: each deadline is either met or missed."""
    return 1e6 / interval_us
