from hypothesis import HealthCheck, settings

# Every property test draws the same examples in each run, however busy the machine is.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


def pytest_make_parametrize_id(val, argname):
    """An archive's bytes hold the time, and workers must agree on the tests' names."""
    return argname if isinstance(val, bytes) else None
