"""The client's patience: outages and rate limits delay a request, and never repeat its effect."""

import httpx
import pytest

from evenwire.client import Client
from evenwire.errors import ApiError
from tests.support.control import unique


def test_a_request_whose_answer_is_lost_takes_effect_once(cloud, site, monkeypatch):
    send, lost = httpx.Client.send, set()

    def lose_each_first_answer(client, request, **options):
        response = send(client, request, **options)
        key = request.headers.get("Idempotency-Key")
        if key and key not in lost:
            lost.add(key)
            raise httpx.ReadError("lost")
        return response

    cloud.tenant.identity()
    monkeypatch.setattr(httpx.Client, "send", lose_each_first_answer)
    made = cloud.schedule_set(site)
    assert len(lost) == len(list(cloud.tenant.jobs.list())) == 3
    assert list(cloud.tenant.schedule_sets.list()) == [made]


def test_a_rate_limit_is_waited_out_or_else_named(cloud):
    tenant = cloud.operator.tenants.create(unique("tenant"), requests_per_minute=60)
    token = cloud.operator.tokens.create(tenant_id=tenant.id).token
    with Client(cloud.server.url, token, retry_s=0) as hasty, pytest.raises(ApiError) as refused:  # noqa: PT012
        for _ in range(1000):
            hasty.identity()
    assert (refused.value.status, refused.value.code) == (429, "rate_limited")
    assert cloud.client(token).identity().tenant_id == tenant.id


def test_a_secret_is_not_in_the_repr_of_its_answer(cloud):
    issued = cloud.tenant.tokens.create()
    assert issued.token not in repr(issued)
