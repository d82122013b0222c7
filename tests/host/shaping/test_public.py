"""The agent keeps a real HyPace told of whether a service is public."""

from contextlib import contextmanager

from evenwire_host.core.faults import Faults
from evenwire_host.core.workload import Workload
from evenwire_host.shaping.databases import Databases
from evenwire_host.shaping.hypace import Control, PublicKeys
from evenwire_host.shaping.keys import KeyStore
from evenwire_host.shaping.shaper import Shaper
from evenwire_host.shaping.usage import Spool
from tests.tunnel.rig import database, eventually, new_key, schedule
from tests.tunnel.second_client import SecondClient, socket_to

DATABASE = database([schedule(3)])
SERVICE = {"id": "svc", "settings": {"cell_size": 1232}, "schedules": DATABASE[-32:].hex()}
WORKLOAD = Workload(services={"svc": SERVICE})
PUBLIC = PublicKeys(*new_key(), b"s" * 32)


class Host:
    def __init__(self, state):
        self.keys, databases = KeyStore(state), Databases(state)
        databases.path(SERVICE["schedules"]).write_bytes(DATABASE)
        self.shaper = Shaper(state, Faults(), databases, self.keys, Spool(state), lambda: None)
        self.endpoint = self.shaper.start("127.0.0.1:0", [])

    def converge(self):
        eventually(lambda: self.shaper.converge(WORKLOAD, {}), "HyPace")

    def learn(self, public):
        in_hex = public and {name: part.hex() for name, part in public._asdict().items()}
        page = {"reset": False, "more": False, "changes": [], "public": in_hex}
        self.keys.update("svc", lambda _, since: page | {"revision": since + 1})
        self.converge()

    def usage(self):
        with Control(self.shaper.control_path) as control:
            return control.usage("svc")

    def admit_a_reader(self):
        with socket_to(self.endpoint) as sock:
            SecondClient(sock, PUBLIC.key_id, PUBLIC.key, stamp_key=PUBLIC.stamp_key).ping()
        eventually(lambda: self.usage()["public_tunnels"] == 1, "the reader's tunnel")


@contextmanager
def running(state):
    host = Host(state)
    try:
        host.converge()
        yield host
    finally:
        host.shaper.stop()


def test_a_service_stays_public_across_restarts_until_it_is_closed(tmp_path):
    with running(tmp_path) as host:
        assert not host.usage()["public"]
        host.learn(PUBLIC)
        host.keys.save()
        host.admit_a_reader()
        host.learn(PUBLIC)
        assert host.usage()["public_tunnels"] == 1

        hypace = host.shaper._daemon.process
        hypace.kill()
        hypace.wait()
        host.converge()
        host.admit_a_reader()
    with running(tmp_path) as host:
        host.admit_a_reader()
        host.learn(None)
        assert (host.usage()["public"], host.usage()["tunnels"]) == (False, 0)
    with running(tmp_path) as host:
        assert not host.usage()["public"]
