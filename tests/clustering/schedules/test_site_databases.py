"""Schedule database 2: a site's terms and recipes, and the concurrency."""

import hashlib
import struct
from dataclasses import replace

import numpy as np
import pytest

from evenwire_clustering.core.arrays import name_array
from evenwire_clustering.errors import ScheduleError
from evenwire_clustering.schedule_db import (
    FORM_NAME,
    SHELL_NAME,
    read_schedule_db,
    write_schedule_db,
)
from evenwire_clustering.schedules.model import Bundling, Run, Schedule, ScheduleSet
from tests.tunnel.rig import Site, database, name_hash

NAMES = name_array(["docs/index.html", "doku.php?id=a:b", "big.zip"])
BUNDLING = Bundling(
    view_bytes=2344,
    form_bytes=65536,
    query_keys=("do", "id"),
    site_recipe="key do\nkey id\nshell /a.css\n",
    recipes=("", "load /a.png\n", "scan\n"),
    recipe_of_object=np.array([1, 2, -1]),
    default_recipe=2,
    shell=2,
    form=3,
)
RUNS = [(1000, cells, 20) for cells in (5, 6, 7, 8, 9)]
SET = ScheduleSet(
    1232,
    tuple(Schedule((Run(*run),)) for run in RUNS),
    of_object=np.array([0, 0, 1]),
    clusters=np.array([0, 1, -1, -1]),
    bundling=BUNDLING,
    concurrency=64,
)
SIDS = [2, 3, 4, 5, 1]
WRITTEN = write_schedule_db(SET, NAMES, SIDS)
SITE_AT = 32 + 5 * (24 + 16) + 10 * 16 + 4
ENDS_AT = SITE_AT + 16 + 10 * 4


def written(**changes):
    return write_schedule_db(replace(SET, bundling=replace(BUNDLING, **changes)), NAMES, SIDS)


def sealed(body):
    return body + hashlib.sha256(body).digest()


def test_it_is_laid_out_as_documented():
    page = "load /a.png\n"
    recipes = {"docs/index.html": page, "docs": page, "doku.php?id=a:b": "scan\n"}
    recipes |= {f"\0/{name}": recipe for name, recipe in (recipes | {"docs/": page}).items()}
    site = Site(recipes, ["/a.css"], ["do", "id"], shell_sid=4, form_sid=5, form_bytes=65536)
    names = dict.fromkeys(recipes, 2) | {"big.zip": 3}
    schedules = [[run] for run in (RUNS[-1], *RUNS[:-1])]
    assert database(schedules, names, site=site, concurrency=64) == WRITTEN


def test_each_name_has_its_schedule_and_its_recipe():
    read = read_schedule_db(WRITTEN)
    expected = {
        "docs": (2, "load /a.png\n"),
        "doku.php?id=a:b": (2, "scan\n"),
        "big.zip": (3, None),
        SHELL_NAME: (4, ""),
        FORM_NAME: (5, "scan\n"),
        "unknown": (1, "scan\n"),
    }
    assert {name: (read.sid_of(name), read.recipe_of(name)) for name in expected} == expected
    assert (read.concurrency, read.site.query_keys) == (64, ("do", "id"))


def test_an_address_draws_the_largest_schedule_of_the_pages_whose_addresses_are_as_long():
    own = {"a.html": 0, "e.html": 1, "longer.html": 0, "o.html": 2}
    bundling = replace(BUNDLING, recipe_of_object=np.array([1, 2, 1, -1]))
    pages = replace(SET, of_object=np.array([*own.values()]), bundling=bundling)
    read = read_schedule_db(write_schedule_db(pages, name_array([*own]), SIDS))
    listed = {
        hashed.ljust(12, b"\0"): (read.schedules[at].cells, read.site.recipes[recipe])
        for (hashed, at), recipe in zip(read.names.tolist(), read.site.recipe_of_name, strict=True)
    }
    assert [listed.get(name_hash(f"\0/{name}")) for name in own] == [
        (6, "load /a.png\n"),
        (6, "scan\n"),
        (5, "load /a.png\n"),
        None,  # a download
    ]


def test_a_folder_has_no_form_name_and_the_shell_gets_an_empty_recipe():
    read = read_schedule_db(written(form=None, query_keys=(), recipes=("a\n", "b\n", "c\n")))
    assert (read.find(FORM_NAME), read.recipe_of(SHELL_NAME), read.site.query_keys) == (
        None,
        "",
        (),
    )


@pytest.mark.parametrize(("concurrency", "version"), [(0, 1), (8, 2)])
def test_a_set_with_no_site_has_the_oldest_version_that_holds_it(concurrency, version):
    data = write_schedule_db(replace(SET, bundling=None, concurrency=concurrency), NAMES, SIDS)
    read = read_schedule_db(data)
    assert (data[8], read.concurrency, read.site) == (version, concurrency, None)
    assert (read.find(SHELL_NAME), read.recipe_of("docs")) == (None, None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"view_bytes": 255}, "view_bytes is 255"),
        ({"form_bytes": 2 << 20}, "form_bytes is 2,097,152"),
        ({"query_keys": ("a,b",)}, "query key 'a,b'"),
        ({"query_keys": ("a" * 513,)}, "room for 512"),
        ({"site_recipe": "a" * 65537}, "over 64 KiB"),
        ({"recipes": ("", "a" * 262145, "b")}, "over 256 KiB"),
        ({"recipes": ("", "load /ø\n", "b")}, "not ASCII"),
        ({"default_recipe": 3}, "not in the set"),
    ],
)
def test_the_writer_refuses_what_hypace_would(change, message):
    with pytest.raises(ScheduleError, match=message):
        written(**change)


DAMAGE = [
    (SITE_AT, 0, "view_bytes", "request sizes"),
    (SITE_AT + 4, 2 << 20, "form_bytes", "request sizes"),
    (SITE_AT + 8, 3, "not in the set", "recipe that is not there"),
    (SITE_AT + 12, 0xFFFFFFFF, "length", "length"),
    (SITE_AT + 16, 3, "not in the set", "recipe that is not there"),
    (ENDS_AT, 40, "out of place", "out of place"),
    (ENDS_AT + 16, 48, "out of place", "length"),
    (ENDS_AT + 20, 0x20202020, "query key", "query key"),
]
"""An offset, a value to put there, and what Python's reader and HyPace's then say."""


def damaged(offset, value):
    return sealed(WRITTEN[:offset] + struct.pack("<I", value) + WRITTEN[offset + 4 : -32])


@pytest.mark.parametrize(("offset", "value", "message", "_"), DAMAGE)
def test_the_reader_checks_every_field(offset, value, message, _):
    with pytest.raises(ScheduleError, match=message):
        read_schedule_db(damaged(offset, value))


def test_a_database_that_is_cut_anywhere_within_its_site_is_refused():
    for end in range(SITE_AT + 1, len(WRITTEN) - 32):
        with pytest.raises(ScheduleError):
            read_schedule_db(sealed(WRITTEN[:end]))
