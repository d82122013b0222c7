"""A gateway's stamp puts its readers under HyPace's limits for public tunnels."""

from tests.gateway.ends import Reader
from tests.support.gateway import lone_gateway, route
from tests.tunnel.rig import REQUEST_CELLS, Rig, database, eventually, schedule
from tests.tunnel.second_client import DATA, FIELDS

EXCHANGES_AT_ONCE = 16


def test_a_tunnel_waits_past_its_share_of_exchanges_and_another_does_not(tmp_path):
    def ask(reader, count):
        for exchange in range(1, count + 1):
            for number in range(REQUEST_CELLS):
                fields = FIELDS.pack(
                    exchange, number, REQUEST_CELLS, 24 * (number > 0), 24 * (number == 0), 0
                )
                reader.client.send(DATA, fields + bytes(24), 1232)

    def await_counts(*expected):
        def counts():
            counters = rig.counters(service)
            return counters["exchanges"], counters["admission_waits"]

        eventually(lambda: counts() == expected, f"{expected} exchanges that run and wait")

    with Rig(tmp_path) as rig:
        service = rig.service(database([schedule(3, first_ms=50_000)]))
        rig.publish(service)
        routes = [route(service.service_key, [rig.endpoint], service.public)]
        gateway = rig.enter_context(lone_gateway(tmp_path / "gateway", routes))
        ask(rig.enter_context(Reader(gateway)).tunnel(), EXCHANGES_AT_ONCE + 4)
        await_counts(EXCHANGES_AT_ONCE, 4)
        ask(rig.enter_context(Reader(gateway)).tunnel(), 1)
        await_counts(EXCHANGES_AT_ONCE + 1, 4)
