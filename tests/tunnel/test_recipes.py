"""The real HyPace with a site's database: what it refuses, and what a guest reads in its ring."""

import mmap
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpace
from evenwire_host.shaping.hypace import RefusedError, memory_file
from tests.clustering.schedules.test_site_databases import DAMAGE, WRITTEN, damaged, sealed
from tests.tunnel.rig import Site, database, eventually, schedule

RECIPE = 11


def test_a_damaged_site_is_refused_and_the_last_good_one_stays(rig):
    service = rig.service(WRITTEN)
    newer = sealed(WRITTEN[:8] + struct.pack("<I", 3) + WRITTEN[12:-32])
    cases = [(damaged(offset, value), message) for offset, value, _, message in DAMAGE]
    for data, message in [*cases, (newer, "must be upgraded")]:
        with pytest.raises(RefusedError, match=message):
            rig.control.set_schedules(service.name, rig.file(data))
    assert rig.control.usage(service.name)["schedules"] == WRITTEN[-32:].hex()


def records(ring):
    """The kinds and payloads in the queue to the guest, which has not wrapped."""
    at, (written,) = 4096, struct.unpack_from("=Q", ring, 256)
    while at < 4096 + written:
        size, kind = struct.unpack_from("=II", ring, at)
        yield kind, ring[at + 16 : at + 16 + size]
        at += 16 + -(-size // 16) * 16


@pytest.mark.parametrize("recipe", [None, "", "load /a\n" * 5000], ids=["none", "empty", "long"])
def test_a_crawl_carries_its_own_recipe_whatever_is_in_force(rig, recipe):
    service = rig.service(database([schedule(3)], site=Site(shell=["/in-force.css"])))
    with mmap.mmap(service.ring, 0) as ring, gpace.Guest(service.ring_path) as guest:
        with ThreadPoolExecutor(1) as pool:
            trace = pool.submit(rig.control.crawl, service.name, b"ask", recipe=recipe, room=77)
            request = eventually(lambda: guest.receive(0.1), "the request")
            guest.reply(request, request.data + b"ed")
        handed = b"".join(payload for kind, payload in records(ring) if kind == RECIPE)
    assert bytes.fromhex(trace.result()["head"]) == b"asked"
    assert handed == (b"" if recipe is None else struct.pack("<Q", 77) + recipe.encode())


@pytest.mark.parametrize("word", ["recipe=7", "recipe=21", "recipe=x", "bytes=8"])
def test_a_recipe_that_is_not_in_the_file_is_refused(rig, word):
    service = rig.service(database([schedule(3)]))
    with memory_file(bytes(20)) as fd, pytest.raises(RefusedError, match="recipe"):
        rig.control.command("crawl", service.name, word, fd=fd)


def test_a_server_never_has_more_at_once_than_the_concurrency(rig, serve_tcp):
    together, lock, admitted = threading.Barrier(2, timeout=30), threading.Lock(), []

    def answer(sock):
        sock.recv(4096)
        with lock:
            admitted.append(rig.counters(service)["exchanges"])
        together.wait()
        sock.sendall(b"HTTP/1.0 200 OK\r\n\r\n")

    service = rig.service(database([schedule(3, 800)], concurrency=2), serve_tcp(answer))
    client = rig.connect(service)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: client.fetch("/").status, range(4))) == [200] * 4
    assert (max(admitted[:2]), rig.counters(service)["admission_waits"]) == (2, 2)


def test_libgpace_follows_a_change_of_terms_between_calls(rig):
    service = rig.service(database([schedule(3, 0)]))
    with gpace.Client(rig.config(service)) as client:
        rig.swap(service, database([schedule(3, 0)], site=Site(form_bytes=20_000)))
        for size in (1, 20_000):
            with pytest.raises(gpace.GpaceError, match="no-guest"):
                client.call("a", bytes(size))
    assert rig.counters(service)["exchanges"] == 2
