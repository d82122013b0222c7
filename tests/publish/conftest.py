"""Each test runs against the real programs: a control plane, a gateway and hosts, on loopback."""

from contextlib import ExitStack

import pytest

from tests.support.sites_cloud import sites_cloud


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    """Two hosts, shared by the tests of a module that break nothing."""
    with sites_cloud(tmp_path_factory.mktemp("cloud")) as running:
        yield running


@pytest.fixture
def new_cloud(tmp_path_factory):
    """Return a function like `sites_cloud`, which starts a cloud for this test alone."""
    with ExitStack() as started:
        yield lambda *given, **named: started.enter_context(
            sites_cloud(tmp_path_factory.mktemp("cloud"), *given, **named)
        )
