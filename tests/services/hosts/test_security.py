"""TLS, credentials and client keys, between a real agent and a real control plane."""

import signal

import httpx
import pytest

from evenwire.client import Client
from evenwire.errors import UnreachableError
from tests.support.cable import Cable
from tests.support.cloud import Cloud
from tests.support.servers import ControlServer, evenwire, wait_until
from tests.support.traffic import arrives, load_on


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    with (
        ControlServer(folder / "state", args=["--private-ca", "127.0.0.1"]) as server,
        Cloud(server, folder) as cloud,
    ):
        yield cloud


def test_a_credential_rotates_over_tls_under_traffic(secured):
    shop = secured.shop()
    agent, tokens = shop.agent, [shop.agent.token()]
    with load_on(secured.connect(shop), shop.site) as load:
        for _ in range(3):
            agent.process.send_signal(signal.SIGHUP)
            wait_until(lambda: agent.token() not in tokens, "a new credential")
            tokens.append(agent.token())
            secured.key(shop.service)
        load.await_a_round()
    assert secured.server.url.startswith("https://")
    assert (load.failures, agent.stop()) == ([], 0)
    assert secured.billed(shop.service, "exchanges") == len(load.fetched)
    answers = [
        secured.server.client(t).post("/v1/agent/usage", json={"records": []}) for t in tokens
    ]
    assert [answer.status_code for answer in answers] == [401, 401, 401, httpx.codes.OK]
    agent.join_token = ""
    agent.start()
    assert arrives(secured.connect(shop, config=secured.key(shop.service)[1]), shop.site)


def test_without_the_private_ca_no_token_is_sent(secured, tmp_path):
    hosts = list(secured.operator.hosts.list())
    result = evenwire(
        *("host", "run", "--url", secured.server.url, "--state", tmp_path),
        *("--listen", "127.0.0.1:0", "--probe-seconds", 0.1),
        env={"EVENWIRE_JOIN_TOKEN": secured.operator.hosts.join_token().token},
    )
    (message,) = result.stderr.splitlines()
    assert "certificate verify failed" in message
    assert len(list(secured.operator.hosts.list())) == len(hosts)
    with pytest.raises(UnreachableError, match="certificate verify failed"):
        Client(secured.server.url, secured.token).identity()


def test_a_host_that_lost_its_credential_enrols_again_as_itself(cloud):
    shop = cloud.shop()
    agent, host_id = shop.agent, shop.agent.host_id
    agent.stop()
    (agent.state / "credential.json").write_text(f'{{"host_id": "{host_id}", "token": "lost"}}')
    agent.join_token = cloud.operator.hosts.join_token(host_name=agent.name).token
    agent.start()
    assert arrives(cloud.connect(shop, config=cloud.key(shop.service)[1]), shop.site)
    assert cloud.operator.hosts.find(agent.name).id == host_id


def test_one_change_among_a_hundred_thousand_keys_sends_only_that_change(cloud):
    cable = cloud.enter_context(Cable(cloud.server.port))
    shop = cloud.shop(url=cable.url)
    url, keys = cloud.connect(shop), cloud.tenant.keys
    last = [batch[-1] for batch in keys.create_many(shop.service.id, 99_999)][-1]
    cloud.settle(shop.service)
    assert shop.agent.usage(shop.service.id)["keys"] == 100_000
    shop.config.write_text(last.config)
    doomed = cloud.connect(shop)
    assert arrives(doomed, shop.site)
    cable.to_host.clear()
    keys.revoke(shop.service.id, last.id)
    cloud.settle(shop.service)
    assert shop.agent.usage(shop.service.id)["keys"] == 99_999
    assert (cable.to_host.count(b'"key_id"'), cable.to_host.count(b"EVWSCHED")) == (1, 0)
    assert (arrives(url, shop.site), arrives(doomed, shop.site, timeout=2)) == (True, False)
