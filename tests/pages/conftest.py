import pytest

from evenwire.audit.browser import open_readers

_RAN = "ran"


@pytest.fixture(scope="module")
def readers():
    with open_readers() as readers:
        yield readers


@pytest.fixture
def say_what_ran(record_property):
    return lambda sentence: record_property(_RAN, sentence)


def pytest_terminal_summary(terminalreporter):
    """A sample proves less than the whole site does, so each run says which it was."""
    reports = [*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")]
    for report in reports:
        if sentence := dict(report.user_properties).get(_RAN):
            terminalreporter.write_line(f"{report.head_line}: {sentence}")
