"""Opening a service to the public, and what gateways, hosts and client configs are then told."""

import re
from types import SimpleNamespace

import pytest

from evenwire_control.core.config import Config
from evenwire_control.core.errors import Code, ControlError, SetupError
from evenwire_control.core.plane import ControlPlane
from evenwire_control.gateways import names
from evenwire_control.placement import desired, drain
from evenwire_control.placement.specs import DrainSpec
from evenwire_control.services import client_keys, services
from evenwire_control.services.models import Service
from evenwire_control.services.specs import ServiceSpec
from tests.support.control import facts, ok, refusal
from tests.support.servers import wait_until

CAPABLE = ["service-keys", "public-readers"]


def keys_on(host, service):
    return host.get(f"/v1/agent/services/{service['id']}/keys", since=0)


def path_of(service):
    return f"/v1/services/{service['id']}"


def test_a_service_is_closed_until_its_tenant_opens_it(tenant, host, gateway):
    service, _ = tenant.run(host)
    assert (service["public"], service["readers"]) == (False, "closed")
    assert gateway.route(service) is None
    tenant.post(f"{path_of(service)}/keys")
    route = gateway.route(service)
    assert (route["public"], keys_on(host, service)["public"]) == (None, None)
    assert [f"https://{name}" for name in route["names"]] == [service["url"]]
    assert (route["hosts"], route["cell_size"]) == (["127.0.0.1:4790"], 1232)

    assert tenant.patch(path_of(service), public=True)["readers"] == "open"
    route, on_host = gateway.route(service), keys_on(host, service)
    assert route["public"] == on_host["public"] | {"daily_bytes": 10 << 30}
    assert route["service_key"] == on_host["service_key"]["public"]
    assert on_host["service_key"]["private"] not in str(route)
    assert len(on_host["changes"]) == 1


def test_closing_and_opening_again_changes_the_keys_and_tells_the_host(tenant, host, gateway):
    service, _ = tenant.run(host, public=True)
    first, revisions = gateway.route(service)["public"], [keys_on(host, service)["revision"]]
    for public in (False, True):
        tenant.patch(path_of(service), public=public)
        assert bool(gateway.route(service)["public"]) == public
        assert bool(keys_on(host, service)["public"]) == public
        revisions.append(host.state()["services"][0]["keys_revision"])
    assert revisions == sorted({*revisions})
    second = gateway.route(service)["public"]
    assert all(first[name] != second[name] for name in ("key_id", "key", "stamp_key"))


def test_the_public_key_is_no_client_key(server, tenant, host, gateway):
    service, _ = tenant.run(host, public=True)
    public, path = gateway.route(service)["public"], path_of(service)
    assert tenant.all(f"{path}/keys") == []
    for method in ("GET", "DELETE"):
        answer = tenant.http.request(method, f"{path}/keys/{public['key_id']}")
        assert refusal(answer) == (404, "not_found")
    shown = [tenant.get(path), tenant.get(f"{path}/readers"), host.state(), server.log.read_text()]
    assert public["stamp_key"] not in str(shown)
    tenant.patch(path, cell_size=1400)
    assert gateway.route(service)["cell_size"] == 1400


def test_routes_are_sent_only_when_they_change(tenant, host, gateway):
    service, instance = tenant.run(host, public=True)
    assert gateway.route(service)
    tenant.patch(path_of(service), share=10)
    assert gateway.sync()["services"] is None
    ok(host.http.put("/v1/agent/facts", json=facts("", endpoint="[::1]:9", images=[host.image])))
    assert gateway.route(service)["hosts"] == ["[::1]:9"]
    tenant.delete(f"/v1/instances/{instance['id']}")
    assert gateway.route(service)["hosts"] == []
    tenant.delete(path_of(service))
    assert gateway.route(service) is None


def test_no_two_services_ever_share_an_origin(operator, tenant):
    first = tenant.post("/v1/services", name="Shop")
    tenant.delete(path_of(first))
    again, rival = (each.post("/v1/services", name="Shop") for each in (tenant, operator.tenant()))
    assert len({each["url"] for each in (first, again, rival)}) == 3
    assert re.fullmatch(r"https://shop-[0-9a-f]{12}\.sites\.test", rival["url"])


@pytest.mark.parametrize("name", ["a" * 128, "xn--a", "A._-b.", "a" * 39 + ".b", "0"])
def test_any_name_gives_one_plain_label(name):
    label = names.label_of("svc_0123456789abcdef01234567", name)
    assert re.fullmatch("[a-z0-9]+(-[a-z0-9]+)+", label)
    assert len(label) <= 63


def test_the_gateways_origins_are_the_sites_own_while_it_is_public(tenant, host):
    service, _ = tenant.run(host, origins=["https://a.test"], domains=["b.test"])

    def told():
        return host.state()["services"][0]["origins"]

    assert told() == ["https://a.test"]
    tenant.patch(path_of(service), public=True)
    assert told() == ["https://a.test", service["url"], "https://b.test"]
    tenant.patch(path_of(service), public=False, domains=[])
    assert told() == ["https://a.test"]


def test_the_gateways_origins_always_fit_beside_those_that_are_listed(tenant, host):
    listed = [f"https://{number}.fit.test" for number in range(16)]
    service, _ = tenant.run(host, origins=listed)
    path = path_of(service)
    assert refusal(tenant.http.patch(path, json={"public": True})) == (422, "invalid")
    tenant.patch(path, public=True, origins=listed[:15])
    assert host.state()["services"][0]["origins"] == [*listed[:15], service["url"]]
    for more in ({"origins": listed}, {"domains": ["fit.test"]}):
        assert refusal(tenant.http.patch(path, json=more)) == (422, "invalid")


def test_origins_that_a_crawl_found_give_way_to_the_gateways(tmp_path):
    scope = SimpleNamespace(config=Config(state=tmp_path, gateway_url="https://sites.test"))
    listed = [f"https://{number}.test" for number in range(14)]
    service = Service(id="svc_1", name="s", origins=listed, domains=["d.test"], public_key_id="k")
    told = desired._origins(scope, service, ["http://found.test", "http://other.test"])
    assert told == [*listed, names.url_of(scope.config, "svc_1", "s"), "https://d.test"]


def test_a_public_service_cannot_be_in_constant_mode(tenant):
    both = {"name": "s", "public": True, "mode": "constant"}
    assert refusal(tenant.http.post("/v1/services", json=both)) == (422, "invalid")
    path = path_of(tenant.service(public=True))
    assert refusal(tenant.http.patch(path, json={"mode": "constant"})) == (422, "invalid")
    assert not tenant.patch(path, mode="constant", public=False)["public"]


def test_a_host_that_cannot_admit_the_public_gets_no_public_service(operator, tenant):
    old = operator.host(capabilities=["service-keys"])
    wish = {"service_id": tenant.service(public=True)["id"], "image": old.image}
    answer = tenant.http.post("/v1/instances", json=wish)
    assert refusal(answer) == (409, "no_host_fits")
    assert "public readers" in answer.json()["detail"]

    service, _ = tenant.run(old)
    tenant.patch(path_of(service), public=True)
    old.obey(old.state())
    assert "too old" in tenant.get(f"{path_of(service)}/rollout")["error"]
    ok(old.http.put("/v1/agent/facts", json=facts(old.image, capabilities=CAPABLE)))
    assert tenant.get(f"{path_of(service)}/rollout")["state"] == "unscheduled"
    assert tenant.post("/v1/instances", **wish)["state"] == "pending"


def configured(plane, **settings):
    return ControlPlane(plane.config.model_copy(update=settings))


def test_configs_name_the_gateways_and_follow_a_move_with_no_hook(
    plane, operator, tenant, host, gateway
):
    cloud = configured(plane, gateway_url="https://sites.test", gateway_endpoint="gw.test:4790")
    service, _ = tenant.run(host, public=True)
    host.obey(host.state())
    with cloud.write() as scope:
        [key] = client_keys.issue(scope, service["id"], 1, "", None)
    assert f"endpoint = gw.test:4790\ngateway = {service['url']}\n" in key.config

    heir = operator.host(host.image, endpoint="127.0.0.2:4790", capabilities=CAPABLE)
    with cloud.write() as scope:
        [move] = drain.start(scope, host.id, DrainSpec()).moves
    assert move.state != "stuck"
    assert gateway.route(service)["hosts"] == ["127.0.0.1:4790"]
    heir.obey(heir.state())
    wait_until(lambda: gateway.route(service)["hosts"] == ["127.0.0.2:4790"], "the move")


def test_a_config_for_a_host_that_proves_no_service_names_no_gateway(plane, operator, tenant):
    cloud = configured(plane, gateway_url="https://sites.test", gateway_endpoint="gw.test:4790")
    service, _ = tenant.run(operator.host())
    with cloud.write() as scope:
        [key] = client_keys.issue(scope, service["id"], 1, "", None)
    assert "endpoint = 127.0.0.1:4790\ncell_size" in key.config


@pytest.mark.parametrize("wish", [{"public": True}, {"domains": ["a.test"]}])
def test_a_cloud_with_no_gateway_says_so(plane, tenant, wish):
    with (
        pytest.raises(ControlError, match="EVENWIRE_GATEWAY_URL") as refused,
        configured(plane, gateway_url=None).write(tenant.id) as scope,
    ):
        services.create(scope, ServiceSpec(name="shop", **wish))
    assert refused.value.code is Code.CONFLICT


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("EVENWIRE_GATEWAY_URL", "https://127.0.0.1"),
        ("EVENWIRE_GATEWAY_URL", "https://[::1]:8443"),
        ("EVENWIRE_GATEWAY_URL", "https://sites.test/path"),
        ("EVENWIRE_GATEWAY_URL", "http://sites.test"),
        ("EVENWIRE_DNS_RESOLVER", "resolver.test:53"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(monkeypatch, tmp_path, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=name):
        Config.from_environment(tmp_path)
