"""`evenwire audit` in Chromium: a sound site passes, and each kind of fault is in the headline."""

import json
import random
from contextlib import ExitStack

import pytest

from tests.clustering.makers import write_tree
from tests.pages.fixtures.dokuwiki import PAGES, DokuWiki
from tests.pages.fixtures.prose import paragraphs, picture
from tests.pages.fixtures.served import read, serve
from tests.support.command import Command
from tests.support.leaks import SURELY_A_LEAK

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def site(tmp_path):
    """Eight pages of one cluster, which load from none to seven pictures."""
    chance, files = random.Random(0), {"s.css": "p { margin: 1em }", "s.js": "// Nothing yet."}
    for number in range(8):
        pictures = {f"{number}-{n}.png": picture(chance, 40) for n in range(number)}
        html = "<link rel=stylesheet href=s.css><script src=s.js></script><img src=missing.png>"
        html += "".join(f"<img loading=lazy src={name}>" for name in pictures)
        html += f"<p>{paragraphs(chance, 1)[0]}<a href={(number + 1) % 8}.html>Next</a>"
        files |= pictures | {f"{number}.html": html + "<img src=http://cdn.example/logo.png>"}
    write_tree(tmp_path / "site", files)
    return tmp_path / "site"


class Audit:
    def __init__(self, served, source, capsys):
        self.stack = stack = served.stack
        self._command = Command(capsys, stack.api_url, stack.tenant_token)
        self._line = (
            f"audit {source} --service {stack.service.name} --config {stack.client_config} "
            f"--direct http://{stack.upstream} --rounds 4"
        )

    def run(self, options=""):
        return self._command.run(f"{self._line} {options}")

    def report(self, options=""):
        result = self.run(f"{options} --json")
        assert result.out, result.err
        report = json.loads(result.out)
        assert result.code == bool(report["faults"]) == report["headline"].startswith("FAILED")
        assert all(fault in report["headline"] for fault in report["faults"])
        return report


@pytest.fixture
def deploy(capsys):
    with ExitStack() as stack:

        def deploy(source, bundles=True):
            served = stack.enter_context(serve(read(source), bundles=bundles))
            return Audit(served, source, capsys)

        yield deploy


def assert_sound(report, control):
    assert [fault for fault in report["faults"] if "told apart" not in fault] == []
    assert list(report["load_attacks"]) == ["landing", "later"]
    assert min(each["p_value"] for each in report["load_attacks"].values()) > SURELY_A_LEAK
    assert control["attacks"]["pages"]["direct"]["leaks"]


def test_a_sound_site_passes(deploy, site):
    report = deploy(site).report()
    assert_sound(report, report)
    loads = report["loads"]
    assert (loads["pages"], loads["schedules"]) == (8, 1)
    assert loads["loads"] >= 8 * 4 * 2
    assert [each["url"] for each in loads["blocked"]] == ["http://cdn.example/logo.png"]
    assert loads["bypassing"] == []
    assert report["findings"]["three_clicks"]["median_pages"] == 8


def test_without_bundles_pages_stand_out_and_are_told_apart(deploy, site):
    result = deploy(site, bundles=False).run()
    headline, tested, *rest = result.out.splitlines()
    assert result.code == 1
    assert headline.startswith("FAILED. Pages stand out: the load of 8 of 8 is shared by fewer")
    assert "The shaped landing page loads of a cluster can be told apart." in headline
    assert "loaded 8 of 8 pages in Chromium, as landing pages and as later ones, 64 times" in tested
    assert "narrows the last page to 1 of 8" in rest[-3]
    assert "singles out 0 of 8 pages over HTTP/1.1" in rest[-2]
    assert rest[-1].startswith("Never hidden: ")


def test_a_page_that_only_the_wire_shows_to_stand_out_is_caught(deploy, site):
    audit = deploy(site)
    onward = "if (location.pathname == '/3.html') setTimeout(() => location = '4.html')"
    (site / "s.js").write_text(onward)
    report = audit.report("--clusters 1")
    assert report["findings"]["telling_loads"] == []
    assert "Pages stand out" in report["headline"]
    alone = {each["page"] for each in report["loads"]["standing_out"] if each["shared_by"] == 1}
    assert alone == {"3.html"}


def test_resources_that_no_bundle_foresaw_are_caught(deploy, site):
    audit = deploy(site)
    (site / "s.js").write_text(
        "if (location.pathname == '/1.html') fetch('soon.json');"
        "if (location.pathname == '/2.html') onload = () => setTimeout(fetch, 2400, 'late.json');"
    )
    report = audit.report("--clusters 1 --parallel 1")
    assert "no bundle foresaw, 2 in all" in report["headline"]
    found = {each["url"]: each["first_page"] for each in report["loads"]["unforeseen"]}
    assert found == {"/soon.json": "1.html", "/late.json": "2.html"}


def test_loads_that_mostly_overrun_are_caught(deploy, site):
    audit = deploy(site)
    for number in range(6):
        (site / f"{number}.html").write_text(random.Random(number).randbytes(40_000).hex())
    report = audit.report()
    assert "page loads brought no page" in report["headline"]
    too_large = {e["page"] for e in report["loads"]["failures"] if e["cause"] == "too-large"}
    assert too_large == set(report["outgrown"]) == {f"{number}.html" for number in range(6)}


def test_a_running_server_is_crawled_and_passes(deploy, tmp_path):
    with DokuWiki(tmp_path / "wiki") as wiki:
        audit = deploy(wiki.url)
        report = audit.report("--clusters 1")
        # The smallest files are beacons of one size, which even a direct fetch does not give away.
        control = audit.report("--clusters 2 --loads 0")
    assert_sound(report, control)
    assert report["findings"]["pages"] >= len(PAGES)
    assert report["unlisted"] == []
