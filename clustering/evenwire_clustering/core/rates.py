"""What a count of events says about their rate. SciPy loads slowly, so it is loaded on use."""


def rate_interval(events: int, trials: int, confidence: float = 0.95) -> tuple[float, float]:
    """Return the exact (Clopper-Pearson) interval."""
    from scipy.stats import binomtest

    interval = binomtest(events, trials).proportion_ci(confidence)
    return float(interval.low), float(interval.high)


def rate_bound(events: int, trials: int, confidence: float = 0.95) -> float:
    """Return the rate that the true one is under, with that confidence."""
    return rate_interval(events, trials, 2 * confidence - 1)[1]


def allowed_events(rate: float, trials: int, confidence: float = 0.95) -> int:
    """Return the most events that still bound the true rate by `rate`, or -1 if none do."""
    from scipy.stats import binom

    return int(binom.ppf(1 - confidence, trials, rate)) - 1
