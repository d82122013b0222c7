def pytest_make_parametrize_id(val, argname):
    """An archive's bytes hold the time, and workers must agree on the tests' names."""
    return argname if isinstance(val, bytes) else None
