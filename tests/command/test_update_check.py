"""`services update` checks a set as a deploy does."""

from evenwire.errors import ExitCode
from tests.command.test_deploy import active
from tests.command.test_deploy_check import SITE
from tests.support.control import listing


def test_a_set_of_something_else_needs_force(tenant, tmp_path):
    def deploy(service, sizes):
        (tmp_path / "sizes.csv").write_bytes(listing(sizes))
        tenant(f"services create {service}")
        return tenant(f"deploy sizes.csv --service {service}")

    first = deploy("shop", SITE)
    wrong = deploy("other", {name: size // 1024 + 1 for name, size in SITE.items()})
    line = f"services update shop --schedule-set {wrong['schedule_set_id']}"
    assert "kilobytes" in tenant.fails(line, ExitCode.WORK_FAILED)
    assert active(tenant) == first["schedule_set_id"]

    resized = tenant(f"schedule-sets create {first['clustering_id']} --cell-size 1000 --wait")["id"]
    tenant(f"services update shop --schedule-set {resized} --cell-size 1000")
    assert active(tenant) == resized

    tenant(f"{line} --cell-size 1232 --force")
    assert active(tenant) == wrong["schedule_set_id"]
