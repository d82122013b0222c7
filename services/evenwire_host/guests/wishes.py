"""The names of the timing defences, and which of them an instance asks for."""

from evenwire_host.core.protocol import Instance

MITIGATION_DOMAIN = "mitigation-domain"
MEDIAN_TIMING = "median-timing"
TIME_BLURRING = "time-blurring"
MINIMUM_RUN_TIME = "minimum-run-time"
CLEANSING = "cleansing"

_FIELDS = {
    MITIGATION_DOMAIN: "mitigation_domain",
    MEDIAN_TIMING: "replica_set",
    TIME_BLURRING: "blur_ms_per_day",
    MINIMUM_RUN_TIME: "min_run_us",
    CLEANSING: "cleansing",
}


def wanted(instance: Instance) -> set[str]:
    return {name for name, field in _FIELDS.items() if instance.get(field) is not None}
