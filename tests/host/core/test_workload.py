"""A workload destroys only what a desired state says to."""

import pytest

from evenwire_host.core.errors import HostError
from evenwire_host.core.workload import SavedWorkload, Workload


def state(generation, guests, remove=()):
    """`guests` maps each instance to its service."""
    return {
        "generation": generation,
        "services": [{"id": service} for service in guests.values()],
        "instances": [{"id": id_, "service_id": service} for id_, service in guests.items()],
        "remove": list(remove),
        "crawls": [],
    }


@pytest.fixture
def workload():
    return Workload().updated(state(1, {"old": "a", "new": "b"}))


def test_a_guest_that_a_state_does_not_name_stays_with_its_service(workload):
    after = workload.updated(state(2, {"old": "a"}))
    assert after.serving() == {"a": "old", "b": "new"}
    assert set(after.services) == {"a", "b"}


def test_a_removed_guest_takes_its_service_with_it(workload):
    after = workload.updated(state(2, {"old": "a"}, remove=["new"]))
    assert (set(after.instances), set(after.services)) == ({"old"}, {"a"})


def test_a_service_outlives_the_replacement_of_its_guest(workload):
    after = workload.updated(state(2, {"old": "a", "newer": "b"}, remove=["new"]))
    assert after.serving() == {"a": "old", "b": "newer"}


def test_a_named_guest_outranks_a_stray_of_the_same_service(workload):
    after = workload.updated(state(2, {"restored": "b"}))
    assert after.serving()["b"] == "restored"
    assert "new" in after.instances


def test_a_held_service_stays_as_it_was_while_the_others_move_on(workload, tmp_path):
    newer = state(2, {"old": "a", "fresh": "c"}, remove=["new"])
    newer["services"][0]["schedules"] = "newer"
    newer["instances"][0]["reboots"] = 1
    newer["crawls"] = [{"id": "job", "service_id": "c"}]
    after = workload.updated(newer, held={"a", "c"})
    assert (after.generation, after.crawls) == (2, [])
    assert after.services == {"a": workload.services["a"]}
    assert after.instances == {"old": workload.instances["old"]}
    SavedWorkload(tmp_path).save(after)
    assert SavedWorkload(tmp_path).load().held == ["a", "c"]


def test_a_workload_survives_a_restart(workload, tmp_path):
    SavedWorkload(tmp_path).save(workload)
    assert SavedWorkload(tmp_path).load() == workload


@pytest.mark.parametrize("service", ["../credential", "a b", "a\n", ""])
def test_an_id_that_could_be_a_path_or_two_words_is_refused(service):
    with pytest.raises(HostError, match="not an ID"):
        Workload().updated(state(1, {"guest": service}))
