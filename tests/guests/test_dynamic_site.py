"""docs/dynamic-sites.md, followed as written: stock Debian boots from a disk, and serves a wiki."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.deploy.machines import RELEASE, bootstrap
from tests.guests.hosts import BRIDGE_ADDRESS, ROOT, Sandbox
from tests.support.gateway import control_settings, free_ports
from tests.support.guides import commands, guide
from tests.support.reading import await_page, open_page
from tests.support.servers import EVENWIRE, ControlServer
from tests.support.sites_cloud import SitesCloud
from tests.support.stock_browsers import Chromium
from tests.support.traffic import get

HOST = Sandbox
SCRIPT = commands(guide("dynamic-sites"))
BOOTSTRAP = f"mmdebstrap --variant=apt --include=$packages {RELEASE} root\n"
FOR_EMULATION = "$ evenwire deploy --service wiki --first-cell-us 8000000"
GUIDE_S = 2400

pytestmark = pytest.mark.timeout(2 * GUIDE_S)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Where the tenant works. Debian comes from the cache, before the network is taken away."""
    folder = tmp_path_factory.mktemp("tenant")
    packages = re.findall(r"^packages=(?:\$packages,)?(\S+)$", SCRIPT, re.MULTILINE)
    bootstrap(folder / "root", RELEASE, ",".join(packages).split(","))
    (folder / "guest-agent").symlink_to(ROOT / "guest-agent")
    return folder


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return tmp_path_factory.mktemp("no-images")


@pytest.fixture(scope="module")
def cloud(network, tmp_path_factory):
    folder, ports = tmp_path_factory.mktemp("cloud"), free_ports()
    listen = ["--listen", f"{BRIDGE_ADDRESS}:0"]
    server = ControlServer(folder / "state", control_settings(ports), listen)
    with server, SitesCloud(server, folder) as cloud:
        cloud.add_gateway(ports, "--allow-http")
        yield cloud


@pytest.fixture(scope="module")
def address(folder, cloud, host):
    """Follow the guide, and return the address that it prints for readers."""
    assert BOOTSTRAP in SCRIPT
    assert FOR_EMULATION in guide("dynamic-sites")
    script = SCRIPT.replace(BOOTSTRAP, "").replace("own/wiki", "own/wiki --requires qemu")
    settings = cloud.environment()
    settings["PATH"] = f"{Path(EVENWIRE).parent}:{settings['PATH']}"
    settings["no_proxy"] = "*"
    log = folder / "shell.log"
    with log.open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-euxo", "pipefail", "-c", script],
            cwd=folder,
            env=settings,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    with suppress(subprocess.TimeoutExpired):
        shell.wait(GUIDE_S)
    with suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGKILL)
    assert shell.wait() == 0, log.read_text()[-5000:]
    allowed = cloud.command(*FOR_EMULATION.split()[2:])
    assert allowed.returncode == 0, allowed.stderr
    cloud.gateway.await_sync()
    return re.findall(r"^url +(\S+)", log.read_text(), re.MULTILINE)[-1]


def press(tab, selector):
    began = time.time()
    tab.click(selector)
    await_page(tab, "/doku.php", began)


def shows(tab, text):
    tab.wait(f"document.querySelector('#dokuwiki__site').textContent.includes({json.dumps(text)})")


def test_the_guides_user_data_holds_the_shipped_snippet():
    snippet = (ROOT / "guest-agent/image/cloud-init.yaml").read_text().splitlines()
    settings = [line for line in snippet if not line.lstrip().startswith("# ")]
    assert {*settings} <= {*SCRIPT.splitlines()}


def test_a_reader_logs_in_and_saves_a_page_that_another_reads(folder, address, tmp_path):
    page, text = f"{address}/doku.php?id=playground:playground", "Written through the tunnel."
    with Chromium(tmp_path / "writer") as browser:
        open_page(tab := browser.tab(), page)
        press(tab, "li.login a")
        tab.type("#dw__login [name=u]", "admin")
        tab.type("#dw__login [name=p]", (folder / "password").read_text().strip())
        press(tab, "#dw__login button[type=submit]")
        shows(tab, "Logged in as: Admin")
        press(tab, "#dokuwiki__pagetools li.edit a, #dokuwiki__pagetools li.create a")
        tab.evaluate(f"document.querySelector('#wiki__text').value = {json.dumps(text)}")
        press(tab, "#edbtn__save")
        shows(tab, text)
    with Chromium(tmp_path / "stranger") as browser:
        open_page(tab := browser.tab(), page)
        shows(tab, text)
        shows(tab, "Log In")
        assert not tab.evaluate("document.querySelector('li.register') !== null")


def test_the_servers_status_page_is_closed(cloud, address):
    reader = cloud.reader(cloud.tenant.services.find("wiki"))
    assert get(reader, "server-status").status_code == 403
