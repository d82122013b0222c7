"""A deploy with no guest, which has only the set in force to go by. tests/services/ has a guest."""

import pytest

from evenwire.errors import ExitCode
from tests.command.test_deploy import active, capacity, everything
from tests.support.control import listing

SITE = {f"page-{n:02}.html": 5000 + 9000 * n for n in range(60)}


@pytest.fixture
def deploy(tenant, tmp_path):
    def line(sizes, options=""):
        (tmp_path / "sizes.csv").write_bytes(listing(sizes))
        return f"deploy sizes.csv --service shop {options}"

    tenant("services create shop")
    return line


def test_a_listing_of_something_else_stops_a_deploy_and_its_dry_run(tenant, deploy):
    tenant(deploy(SITE))
    before = everything(tenant)
    in_kib = {name: size // 1024 + 1 for name, size in SITE.items()}
    for options in ("", "--dry-run"):
        message = tenant.fails(deploy(in_kib, options), ExitCode.WORK_FAILED)
        assert "kilobytes" in message
        assert "--force" in message
        assert everything(tenant) == before
    assert tenant(deploy(in_kib, "--force"))["changed"]


def test_every_unfinished_deploy_still_fits(tenant, deploy):
    tenant(deploy(SITE | {"live.bin": 900_000}))
    tenant(deploy(SITE | {"second.bin": 2_000_000}))
    tenant(deploy(SITE | {"page-59.html": 10}, "--min-size 4"))
    assert capacity(tenant, "live.bin") > 900_000
    assert capacity(tenant, "second.bin") > 2_000_000
    assert capacity(tenant, "page-59.html") > SITE["page-59.html"]
    tenant("deploy --service shop --finish")
    assert len(tenant(f"schedule-sets assignments {active(tenant)}")) == len(SITE)


@pytest.mark.parametrize("rollback", ["deploy --service shop --rollback", "services rollback shop"])
def test_a_rollback_names_what_it_may_break(tenant, deploy, rollback):
    first = tenant(deploy(SITE))["schedule_set_id"]
    tenant(deploy(SITE | {"new.bin": 900_000}))
    result = tenant.run(rollback)
    assert (result.code, active(tenant)) == (0, first)
    assert "'new.bin'" in result.err
    assert "502" in result.err
