"""What a deploy relies on: stable clusters, and a set that fits the old content and the new."""

from collections import defaultdict

from tests.support.control import SITE

CHANGED = {name: size for name, size in SITE.items() if name != "page-12.html"} | {
    "page-03.html": 90_000,
    "page-39.html": 10,
    "new.html": 5000,
}


def groups(tenant, path, column):
    members = defaultdict(set)
    for row in tenant.all(f"{path}/assignments"):
        members[row[column]].add(row["name"])
    return [*members.values()]


def capacities(tenant, schedule_set):
    path = f"/v1/schedule-sets/{schedule_set['id']}"
    of_sid = {row["sid"]: row["capacity_bytes"] for row in tenant.all(f"{path}/schedules")}
    return {row["name"]: of_sid[row["sid"]] for row in tenant.all(f"{path}/assignments")}


def test_unchanged_objects_stay_together(tenant):
    old = tenant.clustering()
    new = tenant.clustering(CHANGED, previous_id=old["id"])

    assert (new["added"], new["removed"], new["moved"]) == (1, 1, 1)
    assert (new["smallest_intersection"], new["most_exposed"][0]) == (1, "page-03.html")
    unchanged = {name for name, _ in SITE.items() & CHANGED.items()}
    after = groups(tenant, f"/v1/clusterings/{new['id']}", "cluster")
    for cluster in groups(tenant, f"/v1/clusterings/{old['id']}", "cluster"):
        assert any(cluster & unchanged <= successor for successor in after)


def test_a_set_can_fit_both_the_old_sizes_and_the_new(tenant):
    old = tenant.clustering()
    new = tenant.clustering(CHANGED, previous_id=old["id"])
    both = tenant.make("schedule-sets", clustering_id=new["id"], also_fits_clustering_id=old["id"])

    fits = capacities(tenant, both)
    assert [*fits] == sorted(SITE | CHANGED)
    assert all(fits[name] > size for name, size in [*SITE.items(), *CHANGED.items()])
    sharing = groups(tenant, f"/v1/schedule-sets/{both['id']}", "sid")
    assert min(map(len, sharing)) >= 8
    assert any({"page-11.html", "page-12.html"} <= names for names in sharing)


def test_a_cluster_that_goes_away_whole_keeps_its_schedule_meanwhile(tenant):
    going = {f"big-{n}": 5_000_000 + n for n in range(8)}
    old = tenant.clustering(SITE | going)
    new = tenant.clustering(previous_id=old["id"])
    both = tenant.make("schedule-sets", clustering_id=new["id"], also_fits_clustering_id=old["id"])

    fits = capacities(tenant, both)
    assert min(fits[name] for name in going) > 5_000_007
    assert max(fits[name] for name in SITE) < 100_000
