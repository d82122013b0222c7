"""`evenwire audit` against a real service: sound ones pass, and leaky controls are caught.

These use no browser. tests/pages/test_audit.py has the page loads.
"""

import json
import random
import subprocess
from xml.etree import ElementTree

import pytest

from tests.evidence.titles import make_title
from tests.support.cloud import make_site
from tests.support.control import unique
from tests.support.leaks import SURELY_A_LEAK
from tests.tunnel.rig import Rig, free_port


class Audited:
    def __init__(self, cloud, evenwire, site, min_size, pages=False):
        self.evenwire, image = evenwire, unique("image")
        self.upstream = cloud.web_server(site)
        self.shop = cloud.shop_on(cloud.host({image: self.upstream}), image, site, min_size, pages)

    def line(self, options=""):
        shop = self.shop
        return (
            f"audit {shop.site} --service {shop.service.name} --config {shop.config} "
            f"--direct http://{self.upstream} --loads 0 {options}"
        )

    def report(self, options):
        result = self.evenwire.run(self.line(f"{options} --json"))
        assert result.out, result.err
        report = json.loads(result.out)
        assert result.code == bool(report["faults"]) == report["headline"].startswith("FAILED")
        leaks = any(both["shaped"]["leaks"] for both in report["attacks"].values())
        assert leaks == ("can be told apart" in report["headline"])
        return report


def certain_faults(report):
    return [fault for fault in report["faults"] if "can be told apart" not in fault]


def assert_named_directly_and_hidden_shaped(attacks):
    assert attacks["direct"]["accuracy"] > 0.95
    assert attacks["direct"]["leaks"]
    assert attacks["shaped"]["p_value"] > SURELY_A_LEAK


@pytest.fixture
def site(tmp_path):
    site = make_site(tmp_path / "site", pages=16)
    (site / "gallery.html").write_text(
        '<img src="page-01.html"><img src="missing.png"><script src="https://cdn.example/a.js">'
    )
    return site


@pytest.fixture
def pages(cloud, evenwire, site):
    """Deployed as single files."""
    return Audited(cloud, evenwire, site, min_size=8)


def test_files_are_hidden_but_a_page_stands_out(pages, tmp_path):
    (pages.shop.site / "new.txt").write_text("not deployed")
    report = pages.report(f"--objects 4 --plot {tmp_path / 'audit.svg'}")
    assert list(report["attacks"]) == ["pages"]
    assert_named_directly_and_hidden_shaped(report["attacks"]["pages"])
    assert report["attacks"]["pages"]["shaped"]["chance"] == 1 / 4
    findings = report["findings"]
    assert [each["url"] for each in findings["default_schedule"]] == ["/missing.png"]
    assert [each["url"] for each in findings["other_sites"]] == ["https://cdn.example/a.js"]
    assert findings["telling_loads"][0] == {"page": "gallery.html", "resources": 2, "shared_by": 1}
    assert [fault[:16] for fault in certain_faults(report)] == ["Pages stand out:"]
    assert (report["unlisted"], report["outgrown"]) == (["new.txt"], [])
    assert "pages, shaped" in "".join(
        ElementTree.parse(tmp_path / "audit.svg").getroot().itertext()
    )


def test_bundles_hide_that_page_and_a_changed_site_fails(cloud, evenwire, site):
    audited = Audited(cloud, evenwire, site, min_size=8, pages=True)
    small = "--clusters 1 --objects 4 --parallel 16"
    sound = audited.report(small)
    assert certain_faults(sound) == []
    assert sound["tested"] == {
        "objects": 17,
        "min_size": 8,
        "sampled_objects": 4,
        "shaped_fetches": 32,
    }

    for page in sorted(site.glob("page-*")):
        page.write_bytes(random.Random(page.name).randbytes(100_000))
    (site / "gallery.html").write_text('<img src="new.png">')
    overran, unforeseen = certain_faults(audited.report(small))
    assert overran.startswith("The sample mostly failed")
    assert "no bundle foresaw, 1 in all" in unforeseen

    for page in sorted(site.glob("page-*")):
        page.rename(site / f"moved-{page.name}")
    result = evenwire.run(audited.line(small))
    assert result.code == 1
    assert result.out.startswith("FAILED. Most names are wrong: the schedule set lacks 16 of 17.")


def test_a_grown_page_overruns_unseen_and_leaks_under_extend(pages, cloud):
    (pages.shop.site / "page-00.html").write_bytes(bytes(100_000))
    report = pages.report("--objects 2 --rounds 24")
    assert_named_directly_and_hidden_shaped(report["attacks"]["pages"])
    assert report["outgrown"] == ["page-00.html"]
    grown = {"name": "page-00.html", "too_large": 24, "too_slow": 0, "fetches": 24}
    assert grown in report["overruns"]

    cloud.tenant.services.update(pages.shop.service.id, overrun="extend")
    cloud.settle(pages.shop.service)
    result = pages.evenwire.run(pages.line("--objects 2 --rounds 24 --parallel 16"))
    assert result.code == 1
    assert "The shaped pages of a cluster can be told apart." in result.err
    assert "has outgrown its schedule" in result.out


def test_titles_are_hidden_and_leak_without_the_clock(cloud, evenwire, tmp_path):
    for seconds in (2, 3, 4, 5):
        make_title(tmp_path / "site" / f"film-{seconds}", "dash", seconds, kilobits=100)
    library = Audited(cloud, evenwire, tmp_path / "site", min_size=4)
    report = library.report("--parallel 8")
    assert list(report["attacks"]) == ["videos"]
    assert_named_directly_and_hidden_shaped(report["attacks"]["videos"])
    control = library.report("--parallel 16 --no-video-clock")["attacks"]["videos"]["shaped"]
    assert control["leaks"]
    assert control["accuracy"] > 0.9


def test_bad_input_is_named(pages, tmp_path):
    fails, site, config = pages.evenwire.fails, pages.shop.site, pages.shop.config
    assert "http://" in fails(pages.line("--direct localhost"), code=2)
    assert "is not a folder" in fails(pages.line().replace(str(site), str(config), 1))
    assert "got 404" in fails(pages.line(f"--direct http://{pages.upstream}/elsewhere"))
    assert "Give --direct" in fails(pages.line().partition("--direct")[0], code=2)
    assert "nothing to attack" in fails(pages.line("--clusters 0"))
    (tmp_path / "broken.conf").write_text("a secret on a line of its own")
    message = fails(pages.line(f"--config {tmp_path / 'broken.conf'}"))
    assert "not a client config" in message
    assert "secret" not in message


def test_the_direct_site_may_use_tls(pages, tmp_path, monkeypatch):
    port, key, certificate = free_port(), tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=site -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), "subjectAltName=DNS:localhost", *files], check=True)
    tls = f"listen 127.0.0.1:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};"
    options = f"--direct https://localhost:{port} --clusters 1 --objects 4"
    with Rig(tmp_path) as rig:
        rig.nginx(pages.shop.site, tls)
        assert "CERTIFICATE_VERIFY_FAILED" in pages.evenwire.fails(pages.line(options))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert_named_directly_and_hidden_shaped(pages.report(options)["attacks"]["pages"])
