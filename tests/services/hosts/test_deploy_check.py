"""Deploys beside a real guest, which the host samples before each rollout."""

import os
import shutil
import signal

import httpx
import pytest

from evenwire.errors import ExitCode
from tests.support.cloud import MANUAL, make_site
from tests.support.command import Command
from tests.support.control import listing, unique
from tests.support.servers import wait_until
from tests.support.traffic import arrives, names


@pytest.fixture
def tenant(cloud, capsys):
    return Command(capsys, cloud.server.url, cloud.token)


@pytest.fixture
def deploy(tmp_path):
    def line(service, sizes, options=""):
        (tmp_path / "sizes.csv").write_bytes(listing(sizes))
        return f"deploy {tmp_path}/sizes.csv --service {service.name} {options}"

    return line


def findings(outcome):
    """Leave out what is said of every plain listing."""
    return [note for note in outcome["notes"] if "files and not pages" not in note]


def sizes_of(site):
    return {name: (site / name).stat().st_size for name in sorted(names(site))}


def test_a_wrong_listing_stops_the_first_deploy_and_later_ones(cloud, tenant, deploy, tmp_path):
    site, image = shutil.copytree(MANUAL, tmp_path / "live"), unique("image")
    cloud.host({image: cloud.web_server(site)})
    service = cloud.tenant.services.create(unique("shop"))
    instance = cloud.tenant.instances.create(service.id, image)
    wait_until(lambda: cloud.tenant.instances.get(instance.id).state == "running", "the guest")
    right = sizes_of(site)
    wrong = [
        ("kilobytes", {name: -(-size // 1024) for name, size in right.items()}),
        ("cut short", dict([*right.items()][: len(right) // 6])),
        ("cut short", dict([*right.items()][::6])),
        ("wrong prefix", {f"srv/html/{name}": size for name, size in right.items()}),
    ]
    for _ in ("with no set in force", "with one"):
        version = cloud.tenant.services.get(service.id).version
        for cause, sizes in wrong:
            assert cause in tenant.fails(deploy(service, sizes), ExitCode.WORK_FAILED)
        assert cloud.tenant.services.get(service.id).version == version
        assert findings(tenant(deploy(service, right))) == []


def test_live_content_arrives_through_deploys_finishes_and_rollbacks(cloud, tenant, deploy):
    site = make_site(cloud.folder / "site")
    pages = sizes_of(site)
    (site / "old.bin").write_bytes(bytes(900_000))
    shop = cloud.shop(site)
    service, url = shop.service, cloud.connect(shop)
    finish, rollback = (f"deploy --service {service.name} --{x}" for x in ("finish", "rollback"))

    tenant(deploy(service, pages | {"new.bin": 2_000_000}))
    (site / "new.bin").write_bytes(bytes(2_000_000))
    assert "'new.bin'" in tenant.fails(rollback, ExitCode.WORK_FAILED)
    for number in range(2):
        assert findings(tenant(deploy(service, pages | {"draft.html": number}))) == []
        assert arrives(url, site, "old.bin")
        assert arrives(url, site, "new.bin")
    assert "'new.bin'" in tenant.fails(finish, ExitCode.WORK_FAILED)
    (site / "old.bin").unlink()
    (site / "new.bin").unlink()
    assert not tenant(finish)["fits_old_sizes"]
    assert tenant(rollback)["notes"] == []


def test_names_match_however_they_are_spelled(cloud, tenant, deploy):
    site = make_site(cloud.folder / "site")
    shop, pages = cloud.shop(site), sizes_of(site)
    files = ["annual report.pdf", "caf\xe9.pdf", "100%25.txt", "what?.html"]
    listed = ["annual%20report.pdf", "cafe\u0301.pdf", "100%25.txt", "what?.html"]
    targets = ["annual%20report.pdf", "caf%C3%A9.pdf", "100%2525.txt", "what%3F.html"]
    for name in files:
        (site / name).write_bytes(bytes(400_000))
    assert findings(tenant(deploy(shop.service, pages | dict.fromkeys(listed, 400_000)))) == []
    url = cloud.connect(shop).rstrip("/")
    answers = [httpx.get(f"{url}/{target}", timeout=60) for target in targets]
    assert [(each.status_code, len(each.content)) for each in answers] == [(200, 400_000)] * 4


def test_a_stopped_guest_or_a_hung_host_holds_up_no_deploy(cloud, tenant, deploy):
    shop = cloud.shop()
    pages = sizes_of(shop.site)
    tenant(f"instances stop {shop.instance.id} --wait")
    [note] = findings(tenant(deploy(shop.service, pages | {"a.html": 5})))
    assert "is not running" in note
    tenant(f"instances start {shop.instance.id} --wait")
    os.kill(shop.agent.process.pid, signal.SIGSTOP)
    try:
        outcome = tenant(deploy(shop.service, pages | {"b.html": 5}, "--no-wait"))
    finally:
        os.kill(shop.agent.process.pid, signal.SIGCONT)
    assert outcome["changed"]
    assert "not compared" in findings(outcome)[0]
