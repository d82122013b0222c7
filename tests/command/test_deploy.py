"""`evenwire deploy` against a real control plane. tests/services/ has it under load."""

import random

import pytest

from evenwire.errors import ExitCode

DEPLOY = "deploy site --service shop"


@pytest.fixture
def deploy(tenant, site):
    """The command, with the token that a tenant's CI would have."""
    tenant("services create shop")
    return tenant.using(tenant("tokens create --role deploy")["token"])


def everything(tenant, *more):
    kinds = ("corpora list", "clusterings list", "schedule-sets list", "services list", *more)
    return {kind: tenant(kind) for kind in kinds}


def active(tenant):
    return tenant("services show shop")["schedule_set_id"]


def capacity(tenant, name):
    (assignment,) = tenant(f"schedule-sets assignments {active(tenant)} --name {name}")
    schedules = tenant(f"schedule-sets schedules {active(tenant)}")
    return next(each["capacity_bytes"] for each in schedules if each["sid"] == assignment["sid"])


def test_a_first_deploy_activates_schedules_and_a_rerun_changes_nothing(deploy, tenant):
    first = deploy(f"{DEPLOY} --min-size 6")
    assert (first["changed"], first["fits_old_sizes"], first["min_size"]) == (True, False, 6)
    assert (first["schedule_set_id"], first["rollout"]) == (active(tenant), "unplaced")
    before = everything(tenant, "jobs list")
    for again in (DEPLOY, f"{DEPLOY} --finish", "deploy --service shop --finish"):
        assert deploy(again) == first | {"changed": False}
    assert everything(tenant, "jobs list") == before


def test_old_and_new_sizes_fit_until_the_deploy_is_finished(deploy, tenant, site):
    deploy(f"{DEPLOY} --min-size 1")
    (site / "page-23.html").write_bytes(b"shrunk")
    (site / "page-00.html").write_bytes(random.Random(0).randbytes(90_000))
    both = deploy(DEPLOY)
    assert both["fits_old_sizes"]
    assert capacity(tenant, "page-23.html") > 35_500
    assert capacity(tenant, "page-00.html") > 90_000
    assert deploy(DEPLOY) == both | {"changed": False}
    assert not deploy(f"{DEPLOY} --finish")["fits_old_sizes"]
    assert capacity(tenant, "page-23.html") < 35_500
    assert not deploy(DEPLOY)["changed"]


def test_unchanged_objects_keep_their_company(deploy, tenant, site):
    def clusters():
        found = {}
        for each in tenant(f"schedule-sets assignments {active(tenant)}"):
            found.setdefault(each["cluster"], set()).add(each["name"])
        return sorted(sorted(names - {"new.html"}) for names in found.values())

    deploy(DEPLOY)
    before = clusters()
    (site / "new.html").write_bytes(bytes(500))
    assert deploy(f"{DEPLOY} --finish")["smallest_intersection"] == 8
    assert clusters() == before


def test_a_dry_run_predicts_the_deploy_and_keeps_nothing(deploy, tenant, site):
    deploy(DEPLOY)
    (site / "new.html").write_bytes(bytes(50_000))
    before = everything(tenant)
    predicted = deploy(f"{DEPLOY} --dry-run")
    assert everything(tenant) == before
    assert deploy(DEPLOY) == predicted | {
        "clustering_id": tenant(f"schedule-sets show {active(tenant)}")["clustering_id"],
        "dry_run": False,
        "schedule_set_id": active(tenant),
        "rollout": "unplaced",
    }


def test_too_much_overhead_stops_the_deploy(deploy, tenant):
    before = everything(tenant)
    message = deploy.fails(f"{DEPLOY} --max-overhead 5%", ExitCode.OVER_BUDGET)
    assert "over the limit of 5.0%" in message
    assert everything(tenant) == before
    assert deploy(f"{DEPLOY} --max-overhead 5% --min-size 1")["mean_overhead"] == 0


def test_rollback_returns_to_the_previous_set(deploy, tenant, site):
    first = deploy(DEPLOY)["schedule_set_id"]
    assert "no previous" in deploy.fails("deploy --service shop --rollback")
    second = deploy(f"{DEPLOY} --min-size 12")["schedule_set_id"]
    deploy("deploy --service shop --rollback --dry-run")
    assert active(tenant) == second
    assert deploy("deploy --service shop --rollback")["schedule_set_id"] == active(tenant) == first


def test_files_that_come_back_get_their_old_schedules_back(deploy, site):
    files = f"{DEPLOY} --no-pages --finish"
    first = deploy(files)
    assert (first["site"], "files and not pages" in first["notes"][0]) == (None, True)
    (site / "new.html").write_bytes(bytes(50_000))
    assert deploy(files)["clustering_id"] != first["clustering_id"]
    (site / "new.html").unlink()
    assert deploy(files) == first


def test_a_deploy_says_what_a_site_costs_blocks_and_cannot_hide(deploy, site):
    fonts, shop = "https://fonts.example", "deploy --service shop"
    (site / "new.html").write_text(f'<script src="{fonts}/a.js"></script>')
    said = deploy.run(f"{DEPLOY} --min-size 30").err
    assert all(each in said for each in ("25 pages", "directly with gzip", f"blocked: {fonts}"))
    assert deploy(f"{shop} --allow-origin {fonts}")["blocked_origins"] == []
    assert deploy(f"{shop} --allow-origin https://b.example")["allowed_origins"][1] == fonts
    assert deploy(f"{shop} --block-origin {fonts}")["blocked_origins"] == [fonts]
    assert "not among" in deploy.fails(f"{shop} --block-origin {fonts}", ExitCode.USAGE)


def test_a_deploy_keeps_the_timing_that_the_tenant_chose(deploy, tenant, cloud, site):
    chosen = cloud.schedule_set(site, first_cell_us=40_000, default_bytes=9000)
    tenant(f"services update shop --schedule-set {chosen.id}")
    (site / "new.html").write_bytes(b"new")
    made = tenant(f"schedule-sets show {deploy(DEPLOY)['schedule_set_id']}")
    assert made["id"] != chosen.id
    assert (made["first_cell_us"], made["default_bytes"]) == (40_000, 9000)


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("deploy missing --service shop", ExitCode.FAILED, "No such file"),
        ("deploy bad.csv --service shop", ExitCode.FAILED, "Line 3"),
        ("deploy site --service other", ExitCode.NOT_FOUND, "'other'"),
        ("deploy --service shop", ExitCode.USAGE, "Name the content"),
        ("deploy --service shop --finish", ExitCode.FAILED, "no deploy to finish"),
        (f"{DEPLOY} --rollback", ExitCode.USAGE, "takes no content"),
        (f"{DEPLOY} --no-pages --min-size 25", ExitCode.WORK_FAILED, "24"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_service(deploy, cloud, line, code, cause):
    (cloud.folder / "bad.csv").write_text("name,size\na,1\nb,many\n")
    assert cause in deploy.fails(line, code)
    assert cloud.tenant.services.find("shop").version == 1
