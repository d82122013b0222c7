import pytest

from tests.support.control import Gateway


@pytest.fixture
def host(operator):
    return operator.host(capabilities=["service-keys", "public-readers"])


@pytest.fixture
def gateway(operator):
    return Gateway(operator)
