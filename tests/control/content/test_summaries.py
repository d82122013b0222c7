"""What is worked out so that it can be drawn: histograms, a schedule, traces and hosts' loads."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import delete

from evenwire_clustering.audit import samples
from evenwire_clustering.audit.recordings import Recording
from evenwire_clustering.corpus.histogram import MOST_BINS, histogram
from evenwire_control.core import chunks
from evenwire_control.core.models import Chunk
from tests.support.control import SITE, refusal


@given(st.lists(st.integers(0, 8) | st.integers(0, 2**53 - 1), min_size=1))
def test_each_size_and_ceiling_is_in_the_one_bin_that_spans_it(sizes):
    ceilings = sizes[::2]
    bins = histogram(np.array(sizes), np.array(ceilings))
    assert len(bins) <= MOST_BINS
    assert [one.to_bytes for one in bins[:-1]] == [one.from_bytes for one in bins[1:]]
    assert sum(one.objects for one in bins) == len(sizes)
    for low, end, objects, clusters in bins:
        assert objects == sum(low <= size < end for size in sizes)
        assert clusters == sum(low <= ceiling < end for ceiling in ceilings)


def test_a_clustering_has_a_histogram_that_only_its_tenant_reads(operator, tenant):
    clustering = tenant.clustering()
    path = f"/v1/clusterings/{clustering['id']}/histogram"
    bins = tenant.all(path, limit=10)
    assert (bins[0]["from_bytes"], bins[-1]["to_bytes"]) == (1000, max(SITE.values()) + 1)
    for column in ("objects", "clusters"):
        assert sum(one[column] for one in bins) == clustering[column]
    assert refusal(operator.tenant().http.get(path)) == (404, "not_found")


def test_a_clustering_that_was_stored_without_a_histogram_still_opens(tenant, plane):
    clustering_id = tenant.clustering()["id"]
    with plane.write() as scope:
        scope.db.execute(delete(Chunk).where(chunks.of(clustering_id, chunks.Part.HISTOGRAM)))
    assert tenant.all(f"/v1/clusterings/{clustering_id}/histogram") == []


def test_a_schedule_is_found_by_its_sid_and_only_in_its_own_set(tenant):
    path = f"/v1/schedule-sets/{tenant.schedule_set()['id']}/schedules"
    schedules = tenant.all(path)
    assert [tenant.all(path, sid=one["sid"]) for one in schedules] == [[one] for one in schedules]
    for foreign in (schedules[0]["sid"] - 1, schedules[-1]["sid"] + 1):
        assert tenant.all(path, sid=foreign) == []


def test_a_sample_keeps_a_leaking_cluster_and_no_object_that_is_alone():
    clusters = {f"{cluster}-{n:02}": cluster for cluster in range(1, 21) for n in range(12)}
    names = samples.choose(clusters | {"alone": 0}, leaking=[20])
    assert names == [f"{cluster}-{n:02}" for cluster in (*range(1, 8), 20) for n in range(8)]


def test_an_outline_keeps_the_first_and_last_packets_from_the_host():
    packets = [[0, -90], *([1000 * n, 10] for n in range(5, 1005))]
    recordings = [Recording.from_pairs("long", packets), Recording.from_pairs("mute", [[0, -90]])]
    long, mute = samples.outlines(recordings, ["long", "mute"])
    assert (len(long), long[0], long[-1]) == (samples.MOST_POINTS, [5, 10], [1004, 10_000])
    assert mute == []


def test_a_load_is_what_placement_counts_against_a_host(operator, tenant):
    busy, idle, gone = operator.host(cpus=4), operator.host(), operator.host()
    operator.delete(f"/v1/hosts/{gone.id}")
    for cpus in (1, 3):
        service = tenant.service(share=500, memory_mb=100)
        tenant.post("/v1/instances", service_id=service["id"], image=busy.image, cpus=cpus)
    loads = {one.pop("host_id"): one for one in operator.all("/v1/loads", limit=2)}
    taken = {"cpus": 4, "memory_mb": 2 * (256 + 100), "cells_per_second": 1000, "disk_mb": 0}
    taken["millicpus"] = 4000
    assert (loads[busy.id], loads[idle.id]) == (taken, dict.fromkeys(taken, 0))
    assert [*loads] == [host["id"] for host in operator.all("/v1/hosts")]
    assert operator.all("/v1/loads", host_id=busy.id) == [{"host_id": busy.id, **loads[busy.id]}]
