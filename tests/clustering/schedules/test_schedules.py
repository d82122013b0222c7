import hashlib
import struct

import pytest

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.core.arrays import name_array
from evenwire_clustering.core.names import canonical_name, canonical_target
from evenwire_clustering.errors import CorpusError, LimitError, ScheduleError
from evenwire_clustering.schedule_db import read_schedule_db, write_schedule_db
from evenwire_clustering.schedules import (
    ScheduleSettings,
    first_schedule,
    first_schedule_set,
    predict_overhead,
)
from evenwire_clustering.schedules.model import Run
from evenwire_clustering.storage import dump_schedule_set, load_schedule_set
from tests.clustering.makers import documents


def schedule_set(sizes):
    corpus = documents(sizes)
    return corpus, first_schedule_set(corpus, cluster_corpus(corpus, 1, "bytes"))


def sealed(body):
    return body + hashlib.sha256(body).digest()


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("//docs/./a%20b.html?x=1", "docs/a b.html"),
        ("http://example.com:80/docs/#top", "docs"),
        ("/", ""),
        ("/../a/b/../C+d", "a/C+d"),
        ("/a%2Fb%2520%3F", "a/b%20?"),
    ],
)
def test_canonical_targets(target, name):
    assert canonical_target(target) == name


def test_a_corpus_name_is_not_a_url():
    assert canonical_name("./a//100%20?#/...") == "a/100%20?#/..."


@pytest.mark.parametrize("ceiling", [0, 1, 50_000, 1 << 30])
@pytest.mark.parametrize("cell_size", [256, 1232, 8972])
def test_a_first_schedule_has_room_and_does_not_outrun_the_guest(ceiling, cell_size):
    schedule = first_schedule(ceiling, ScheduleSettings(cell_size=cell_size))
    [run] = schedule.runs
    assert ceiling * 1.03 + 2048 <= schedule.capacity(cell_size) < ceiling * 1.04 + 2048 + cell_size
    assert run.offset_us == 150_000
    assert (cell_size - 48) / run.spacing_ns * 1e9 <= 50e6


def test_an_object_past_1_gib_clusters_but_gets_no_schedule():
    with pytest.raises(LimitError, match=r"'big\.iso' .* constant mode"):
        schedule_set({"big.iso": (1 << 30) + 1})


@pytest.mark.parametrize("setting", [{"cell_size": 255}, {"growth": -1}, {"guest_rate": 0}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(ScheduleError):
        ScheduleSettings(**setting)


def test_the_prediction_counts_whole_cells():
    corpus, schedules = schedule_set({"a": 100, "b": 1000})
    predicted = predict_overhead(corpus, schedules)
    assert predicted.wire_bytes == (2 + 3) * 1232
    assert predicted.mean_overhead == pytest.approx((24.64 + 3.696) / 2 - 1)


BODY = b"".join(
    [
        b"EVWSCHED" + struct.pack("<6I", 1, 1232, 2, 2, 1, 0),
        struct.pack("<Q4I", 4, 0, 1, 0xFFFFFFFF, 0) + struct.pack("<Q4I", 9, 1, 1, 0xFFFFFFFF, 0),
        struct.pack("<Q2I", 150_000, 232, 23_680) + struct.pack("<Q2I", 150_000, 2, 23_680),
        hashlib.sha256("ø.txt".encode()).digest()[:12] + struct.pack("<I", 1),
    ]
)


def test_the_database_is_laid_out_as_documented():
    corpus, schedules = schedule_set({"/ø.txt": 100})
    stored = load_schedule_set(dump_schedule_set(schedules))
    assert write_schedule_db(stored, corpus.names, [9, 4]) == sealed(BODY)
    database = read_schedule_db(sealed(BODY))
    assert (database.sid_of("ø.txt"), database.sid_of("other")) == (9, 4)
    assert database.schedules[1].runs == (Run(150_000, 2, 23_680),)


def test_every_name_is_found_even_if_its_hash_ends_in_zero():
    corpus, schedules = schedule_set({f"n{at}": at % 5 for at in range(2000)})
    database = read_schedule_db(write_schedule_db(schedules, corpus.names, range(1, 7)))
    assert list(map(database.find, corpus.names)) == corpus.sizes.tolist()


def test_a_folder_reaches_its_index_page():
    names = ["index.htm", "a/index.html", "a/index.htm", "b", "b/index.html", "c/myindex.html"]
    corpus, schedules = schedule_set({name: at for at, name in enumerate(names)})
    database = read_schedule_db(write_schedule_db(schedules, corpus.names, range(1, 8)))
    assert [database.find(folder) for folder in ("", "a", "b", "c")] == [0, 1, 3, None]
    assert [corpus.sizes[corpus.find(folder)] for folder in ("", "a", "b")] == [0, 1, 3]
    assert corpus.find("c") is None


def test_the_writer_refuses_bad_sids_and_names_that_collapse():
    corpus, schedules = schedule_set({"a": 1, "b": 1})
    for sids in ([1], [1, 1], [0, 1], [1, 1 << 64]):
        with pytest.raises(ScheduleError, match="sid"):
            write_schedule_db(schedules, corpus.names, sids)
    with pytest.raises(CorpusError, match="name one object"):
        write_schedule_db(schedules, name_array(["a", "./a"]), [1, 2])


@pytest.mark.parametrize(
    ("offset", "value", "message"),
    [
        (0, 0, "header"),
        (8, 3, "version is 3"),
        (8, 2, "length"),
        (12, 100, "cell size"),
        (16, 3, "length"),
        (28, 2, "default schedule"),
        (32, 0, "sids"),
        (56, 4, "sids"),
        (48, 2, "next segment"),
        (64, 0, "do not follow"),
        (88, 0, "run is out of range"),
        (88, 2_000_000, "capacity"),
        (84, 1, "over an hour"),
        (124, 2, "name's schedule"),
    ],
)
def test_the_reader_checks_every_field(offset, value, message):
    with pytest.raises(ScheduleError, match=message):
        read_schedule_db(sealed(BODY[:offset] + struct.pack("<I", value) + BODY[offset + 4 :]))


def test_the_reader_checks_the_checksum():
    with pytest.raises(ScheduleError, match="checksum"):
        read_schedule_db(BODY + bytes(32))
