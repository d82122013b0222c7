"""`evenwire demo`, as its users and their scripts run it."""

import csv
import json
import os
import signal
import socket
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import httpx
import pytest
from websockets.sync.client import connect as websocket

from evenwire.client import Client
from evenwire.demo import site as sites
from evenwire.demo.processes import Processes
from evenwire.demo.stack import connect
from evenwire_host.core import programs
from tests.clustering.makers import write_tree
from tests.support.agents import alive, descendants
from tests.support.cloud import make_site
from tests.support.servers import EVENWIRE, PATIENCE_S, environment, evenwire, wait_until
from tests.support.traffic import arrives, names

AWKWARD = ["a $name; {with} [red]marks.html", "é☃ 100%.txt", 'say "hi", twice', "empty"]


@pytest.fixture
def site(tmp_path):
    site = make_site(tmp_path / 'my "$site"; {x}')
    for size, name in enumerate(reversed(AWKWARD)):
        (site / name).write_bytes(b"x" * size)
    site.chmod(0o700)
    return site


@pytest.fixture
def scratch(tmp_path):
    """The demo's TMPDIR, longer than a socket's address may be."""
    folder = tmp_path / ("long" * 30)
    folder.mkdir()
    return folder


@pytest.fixture
def start(scratch):
    started = []

    def start(*options):
        # A database that the caller has named is none of the demo's business.
        env = environment({"TMPDIR": str(scratch), "EVENWIRE_DATABASE_URL": "nonsense"})
        command = [EVENWIRE, "demo", *map(str, options)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(programs.spawn(command, env=env, **pipes))
        return started[-1]

    yield start
    for demo in started:
        programs.stop(demo)


def test_the_default_demo_shows_clusters_the_wire_and_the_bill(start, scratch):
    demo = start()
    out, err = (stream.decode() for stream in demo.communicate(timeout=PATIENCE_S))
    assert demo.returncode == 0, err
    order = ["The clusters", "What an observer on the wire counted", "The bandwidth-overhead"]
    assert sorted(order, key=out.index) == order
    assert "held back" in out
    assert "for page loads of cluster" in out
    assert "was refused" not in err
    assert "Shaped: all look the same" in out or "was resent" in out
    assert list(scratch.iterdir()) == []


def drawn(picture, kind):
    """The name and the bytes in each row of one panel."""
    rows = ElementTree.parse(picture).findall(f"{{*}}g[@id='{kind}']/{{*}}g")
    return [[text.text for text in row.findall("{*}text")][:2] for row in rows]


@pytest.mark.parametrize("unit", ["--pages", "--no-pages"])
def test_its_figures_agree_with_the_files_the_picture_and_the_api(start, site, tmp_path, unit):
    demo = start("--site", site, unit, "--min-size", 6, "--json", "--plot", tmp_path / "wire.svg")
    result = json.loads(demo.communicate(timeout=PATIENCE_S)[0])
    fetches = result["fetches"]
    assert bool(result["landing"]) == (unit == "--pages")
    assert (result["clustering"]["objects"], result["clustering"]["min_size"]) == (28, 6)
    assert len({each["direct_bytes_out"] for each in fetches}) == len(fetches) == 6
    for each in fetches:
        assert each["size"] == (site / each["name"]).stat().st_size
        assert each["size"] < each["direct_bytes_out"] < each["shaped_bytes_out"]
    billed = sum(row["wire_bytes_out"] + row["wire_bytes_in"] for row in result["usage"])
    assert billed >= sum(each["shaped_wire_bytes"] for each in fetches)
    for kind in ("direct", "shaped"):
        counted = [[each["name"], f"{each[f'{kind}_bytes_out']:,} bytes"] for each in fetches]
        assert drawn(tmp_path / "wire.svg", kind) == counted


def assert_anyone_may_read(ready):
    """The gateway gives every URL the boot page, and gives a stranger the public key."""
    url = httpx.URL(ready["gateway_url"])
    assert (url.scheme, url.host.endswith(".localhost")) == ("http", True)
    assert f"gateway = {url}\n" in Path(ready["client_config"]).read_text()
    with httpx.Client(base_url=url.copy_with(host="127.0.0.1"), trust_env=False) as http:
        home, other = (http.get(path, headers={"Host": url.host}) for path in ("/", "/5.html"))
        assert (home.status_code, home.text) == (200, other.text)
        assert http.get("/").status_code == 404
    with (
        socket.create_connection(("127.0.0.1", url.port)) as sock,
        websocket(f"ws://{url.host}:1/.evenwire/cells", sock=sock) as cells,
    ):
        assert json.loads(cells.recv(PATIENCE_S))["key"]


def test_with_keep_it_serves_until_sigterm_and_then_leaves_nothing(start, site, scratch):
    demo = start("--site", site, "--keep", "--json")
    ready = json.loads(programs.first_line(demo, PATIENCE_S))
    for name in AWKWARD:
        assert arrives(ready["shaped_url"], site, name)
        assert arrives(ready["direct_url"], site, name)
    with Path(ready["assignments"]).open(newline="", encoding="utf-8") as file:
        clusters = {row["name"]: row["cluster"] for row in csv.DictReader(file)}
    assert sorted(clusters) == names(site)
    pages = Counter(cluster for name, cluster in clusters.items() if name.startswith("page-"))
    assert min(pages.values()) >= 8
    for role in ("operator", "tenant"):
        with Client(ready["api_url"], ready[f"{role}_token"]) as client:
            assert client.identity().role == role
    assert "<title>Evenwire</title>" in httpx.get(ready["console_url"], trust_env=False).text
    assert_anyone_may_read(ready)
    started = descendants(demo.pid)
    groups = [os.getpgid(pid) for pid, name in started.items() if name == "hypace"]
    assert sorted(groups) == sorted(host["pgid"] for host in ready["hosts"])
    assert len({*groups}) == 2
    with Processes(site.parent) as processes:
        alone = connect(processes, Path(ready["client_config"]), ready["endpoint"])
        assert arrives(alone, site, AWKWARD[0])
    # Linux keeps 15 characters of a program's name.
    assert {"nginx", "hypace", "gpace", "evenwire-gatewa"} <= set(started.values())
    demo.terminate()
    assert (demo.communicate(timeout=PATIENCE_S)[0], demo.returncode) == (b"", 0)
    assert (list(filter(alive, started)), list(scratch.iterdir())) == ([], [])


def test_a_running_server_is_crawled_and_shaped(start, tmp_path):
    pages = {f"{n}.html": f'<a href="{n + 1}.html">{"word " * 50 * n}</a>' for n in range(8)}
    write_tree(tmp_path / "pages", pages | {"8.html": "End", "unlinked.html": "Not found"})
    with Processes(tmp_path) as processes:
        url = f"http://{sites.serve(processes, tmp_path / 'pages', sites.find_nginx())}"
        demo = start("--upstream", f"{url}/0.html", "--keep", "--json")
        ready = json.loads(programs.first_line(demo, PATIENCE_S))
        assert ready["direct_url"] == url
        assert_anyone_may_read(ready)
        assert arrives(ready["shaped_url"], tmp_path / "pages", "5.html")
    assignments = Path(ready["assignments"]).read_text()
    assert "8.html" in assignments
    assert "unlinked.html" not in assignments


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--upstream https://127.0.0.1:1", "without TLS"), ("--upstream x --site y", "not both")],
)
def test_a_server_that_cannot_be_shaped_is_refused(options, cause):
    result = evenwire("demo", *options.split())
    assert result.returncode == 2
    assert cause in result.stderr


def test_ctrl_c_during_start_up_leaves_nothing(start, site, scratch):
    demo = start("--site", site)
    wait_until(lambda: "nginx" in descendants(demo.pid).values(), "nginx")
    started = descendants(demo.pid)
    demo.send_signal(signal.SIGINT)
    assert b"Traceback" not in demo.communicate(timeout=PATIENCE_S)[1]
    assert demo.returncode == 130
    assert (list(filter(alive, started)), list(scratch.iterdir())) == ([], [])


def test_without_nginx_python_serves_the_site(site, tmp_path):
    with Processes(tmp_path) as processes:
        url = f"http://{sites.serve(processes, site, nginx=None)}"
        assert all(arrives(url, site, name) for name in names(site))


@pytest.mark.parametrize(
    ("folder", "cause"),
    [("missing", "There is no folder"), ("empty", "no objects"), ("small", "Lower --min-size")],
)
def test_a_site_that_cannot_be_served_gets_one_message(tmp_path, folder, cause):
    (tmp_path / "empty").mkdir()
    write_tree(tmp_path / "small", {"a.bin": 5, "b.bin": 6})
    result = evenwire("demo", "--site", tmp_path / folder)
    (message,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in message
