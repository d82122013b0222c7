"""Simulated HyPace hosts. Each is online for as long as its stream is open."""

import threading
from contextlib import suppress

import httpx

from tests.support.control import Host, Party, facts
from tests.support.servers import wait_until


class Fleet:
    def __init__(self, operator, names):
        self._operator, self._names = operator, names
        self._closing = threading.Event()
        self.desired = {}
        """The newest state that each host was sent."""

    def __enter__(self):
        for number, name in enumerate(self._names):
            join = Party(self._operator.server, self._operator.post("/v1/join-tokens")["token"])
            offer = facts("unused", capabilities=["openstack"], rack=f"rack-{number // 2}")
            given = join.post("/v1/agent/enrol", name=name, facts=offer)
            host = Host(self._operator, given["token"], given["host_id"], name, "unused")
            threading.Thread(target=self._follow, args=(host,), daemon=True).start()
        self.wait_until_online()
        return self

    def __exit__(self, *_error):
        self._closing.set()

    def wait_until_online(self):
        def online():
            return {host["name"] for host in self._operator.all("/v1/hosts") if host["online"]}

        wait_until(lambda: online() >= set(self._names), "the hosts to be online")

    def expecting(self, server_id):
        """Return the hosts whose agents would attach this server's ring."""
        return {
            name
            for name, state in self.desired.items()
            if any(instance["server_id"] == server_id for instance in state["instances"])
        }

    def _follow(self, host):
        with host.http:
            while not self._closing.wait(0.2):
                with suppress(httpx.TransportError), host.watch() as states:
                    for state in states:
                        self.desired[host.name] = state
                        host.obey(state)
