"""The cache of slow builds hides no changed input, and hands out nothing that is half made."""

import os
import subprocess
import time

import pytest

from tests.support.cache import CHECKOUT
from tests.support.servers import wait_until

COPY = 'echo >>fills; mkdir "$OUT"; cp input "$OUT"'
HELD = f'{COPY}; while [ -e hold ]; do sleep 0.01; done; touch "$OUT/last"'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "input").write_text("one")
    (tmp_path / "fills").touch()
    return tmp_path


def start(fill=COPY, inputs="cat input", link="link"):
    return subprocess.Popen([CHECKOUT / "scripts/cached.sh", link, inputs, fill])


def fills(folder):
    return len((folder / "fills").read_text())


def test_a_folder_is_filled_once_for_each_input_and_command(folder):
    seen = []
    for content, fill in [("one", COPY), ("two", COPY), ("one", COPY), ("one", HELD)]:
        (folder / "input").write_text(content)
        assert start(fill).wait() == 0
        seen.append(((folder / "link/input").read_text(), fills(folder)))
    assert seen == [("one", 1), ("two", 2), ("one", 2), ("one", 3)]


def test_an_input_that_cannot_be_read_fails(folder):
    assert start(inputs="cat absent | sort; cat input").wait() != 0
    assert fills(folder) == 0


def test_a_fill_that_was_killed_is_started_afresh(folder):
    fill = f'{COPY}; [ "$(wc -l <fills)" = 2 ] || kill -KILL $PPID $$'
    assert start(fill).wait() != 0
    assert not (folder / "link").exists()
    assert (start(fill).wait(), fills(folder)) == (0, 2)


def test_callers_at_once_share_one_whole_folder(folder):
    (folder / "hold").touch()
    callers = [start(HELD, link=f"{name}/link") for name in "abc"]
    wait_until(lambda: fills(folder), "a fill to begin")
    assert [*folder.glob("?/link")] == []
    (folder / "hold").unlink()
    assert [caller.wait() for caller in callers] == [0, 0, 0]
    assert (fills(folder), len([*folder.glob("?/link/last")])) == (1, 3)


def test_only_a_folder_that_nobody_asked_for_lately_is_removed(folder):
    assert [start(link=name).wait() for name in ("unused", "used")] == [0, 0]
    long_ago = time.time() - 20 * 86_400
    for entry in (folder / "cache/evenwire").iterdir():
        os.utime(entry, (long_ago, long_ago))
    assert [start(link=name).wait() for name in ("used", "new")] == [0, 0]
    assert [(folder / name).exists() for name in ("unused", "used")] == [False, True]
