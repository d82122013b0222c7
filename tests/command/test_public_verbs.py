"""A tenant opens a site to the public, and watches its budget."""

from datetime import UTC, datetime, timedelta

from tests.support.control import Gateway, Operator, unique


def test_a_tenant_sees_the_address_the_record_to_add_and_the_budget(tenant, server):
    name = f"{unique('www')}.test"
    assert not tenant("services create shop")["public"]
    service = tenant(f"services update shop --public --daily-budget-mb 1 --domains {name}")
    shown = tenant.run("services readers shop")
    assert service["url"] in shown.out
    assert f'_evenwire.{name}. TXT "evenwire-service={service["id"]}"' in shown.err
    assert "budget" not in shown.err

    gateway, today = Gateway(Operator(server)), datetime.now(UTC).date()
    for day in (today, today + timedelta(days=1)):
        gateway.sync({service["id"]: 900_000}, day)
    assert "--daily-budget-mb" in tenant.run("services readers shop").err
    assert "near_budget" in tenant.text("services list")
    assert tenant("services update shop --no-public --domains=")["readers"] == "closed"


def test_a_deploy_takes_the_public_address_for_the_sites_own(tenant, site):
    url = tenant("services create shop --public")["url"]
    images = f'<img src="{url}/logo.png"><img src="https://other.test/logo.png">'
    (site / "index.html").write_text(images)
    (site / "logo.png").write_bytes(b"logo")
    assert tenant("deploy site --service shop")["blocked_origins"] == ["https://other.test"]
    [corpus] = tenant("corpora list")
    assert (corpus["own_origins"], corpus["foreign_origins"]) == ([url], ["https://other.test"])
