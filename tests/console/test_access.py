"""Running the cloud with the console alone, and with the keyboard alone."""

from playwright.sync_api import expect

from tests.support import scenery
from tests.support.control import Party, facts


def secret(console, label):
    return console.page.get_by_label(label).input_value()


def test_a_tenant_is_made_given_a_token_limited_and_deleted(open_console, server, operator):
    console = open_console(server.operator_token)
    console.press_on(console.link("Access"), "Enter")
    console.arrive("Tenants")
    console.type_into("Name", "not a name", "Enter")
    problem = console.page.get_by_label("Name", exact=True).evaluate("e => e.validationMessage")
    assert problem.startswith("It must be a name of up to 128 letters")
    console.type_into("Name", "acme", "Enter")
    console.arrive("acme")
    [acme] = operator.all("/v1/tenants", name="acme")

    console.type_into("Label", "laptop", "Enter")
    token = secret(console, "The new tenant token")
    assert Party(server, token).get("/v1/identity")["tenant_id"] == acme["id"]
    operator.patch(f"/v1/tenants/{acme['id']}", quotas={"cpus": 5})
    for services in ("7", "100"):
        console.type_into("Services", services, "Enter")
        expect(console.button("Save quotas")).to_be_enabled()
        expect(console.card("Quotas")).to_contain_text("Saved.")
        quotas = operator.get(f"/v1/tenants/{acme['id']}")["quotas"]
        assert (quotas["services"], quotas["cpus"]) == (int(services), 5)
    console.type_into("Domains", "acme.test\nacme.example")
    console.press_on(console.button("Save"), "Enter")
    expect(console.card("Domains and OpenStack")).to_contain_text("Saved.")
    assert {*operator.get(f"/v1/tenants/{acme['id']}")["domains"]} == {"acme.test", "acme.example"}

    own = open_console(token)
    own.visit("account")
    assert {"Quota": "CPUs", "Limit": "5"} in own.rows("Quotas")
    own.press_on(own.button("Revoke laptop"), "Enter")
    own.shows("You are signed in with it")
    own.confirm("Revoke")
    own.arrive("Sign in")

    console.press_on(console.button("Delete tenant"), "Enter")
    console.confirm("Delete tenant")
    console.arrive("Tenants")
    console.press_on(console.link("Audit log"), "Enter")
    console.arrive("Audit log")
    console.type_into("Action, tenant, token or ID", "te tenant")
    expect(console.card("Entries")).not_to_contain_text("Create token")
    console.settle()
    actions = [(row["Action"], row["Tenant"]) for row in console.rows("Audit log")]
    updates = [("Update tenant", "acme")] * 4
    assert actions == [("Delete tenant", "acme"), *updates, ("Create tenant", "acme")]


def test_a_double_click_or_a_held_key_acts_once(open_console, server, operator):
    console = open_console(server.operator_token)
    console.visit("gateways")
    issue, mouse, keyboard = (
        console.button("Issue token"),
        console.page.mouse,
        console.page.keyboard,
    )

    def issued():
        expect(issue).to_be_enabled()
        console.settle()
        return sum(token["role"] == "gateway" for token in operator.all("/v1/tokens"))

    issue.dblclick()
    console.shows("The new gateway token")
    assert issued() == 1
    # The second click, or the key's repeat, can come after the first has been answered.
    issue.hover()
    mouse.down(click_count=2)
    mouse.up(click_count=2)
    assert issued() == 1
    issue.focus()
    for _ in range(2):
        keyboard.down("Enter")
        assert issued() == 2


def test_a_list_that_refreshes_keeps_its_page_and_what_is_typed(open_console, server, operator):
    tenant = operator.tenant()
    for number in range(12):
        tenant.post("/v1/tokens", name=f"job-{number}")
    console = open_console(tenant.token)
    console.visit("account")
    console.press_on(console.button("Next"), "Enter")
    console.shows("11 to 13 of 13")
    console.press_on(console.button("Revoke job-0"))
    tenant.post("/v1/tokens")
    console.comes_to_show("11 to 14 of 14")
    expect(console.button("Revoke job-0")).to_be_focused()

    console = open_console(server.operator_token)
    console.visit("prices")
    console.type_into("Currency", "CH")
    operator.post("/v1/prices", currency="EUR")
    console.comes_to_show("In force")
    console.page.keyboard.type("F")
    expect(console.page.get_by_label("Currency")).to_have_value("CHF")


def test_a_host_is_added_granted_cleared_of_a_stray_and_removed(open_console, server, operator):
    tenant = scenery.named_tenant(operator, "clinic")
    console = open_console(server.operator_token)
    console.press_on(console.link("Add a host").first, "Enter")
    console.arrive("Add a host")
    console.type_into("Host's name", "rack-9", "Enter")
    join = Party(server, secret(console, "Join token"))
    credential = join.post("/v1/agent/enrol", name="rack-9", facts=facts("wiki"))
    console.comes_to_show("rack-9", within=console.card("New hosts"))

    console.visit("image-grants")
    console.type_into("Image", "wiki", "Tab", *"clinic")
    console.press_on(console.button("Grant"), "Enter")
    withdraw = console.button("Withdraw wiki from clinic")
    console.press_on(withdraw)
    assert tenant.all("/v1/images") == [{"name": "wiki"}]
    console.press_on(withdraw, "Enter")
    console.confirm("Withdraw")
    console.shows("No image is granted.")

    host = Party(server, credential["token"])
    stray = {"generation": 0, "instances": [{"id": "ins_stray", "state": "running"}]}
    assert host.http.put("/v1/agent/status", json=stray).is_success
    console.visit(f"hosts/{credential['host_id']}")
    console.press_on(console.button("Cordon"), "Enter")
    console.comes_to_show("It has no instance, but still runs 1 stray guest.")
    console.press_on(console.button("Destroy ins_stray"), "Enter")
    console.confirm("Destroy")
    console.shows("has been told to destroy it")
    console.press_on(console.button("Remove host"), "Enter")
    console.confirm("Remove host")
    console.shows("No host has enrolled.")


def test_a_mitigation_domain_is_added_and_deleted(open_console, server, operator):
    console = open_console(server.operator_token)
    console.visit("mitigation-domains")
    console.type_into("Name", "slow")
    console.type_into("Interval, µs", "1000")
    console.type_into("Instructions per second", "100000000", "Enter")
    console.press_on(console.button("Delete slow"), "Enter")
    [domain] = operator.all("/v1/mitigation-domains")
    assert (domain["interval_us"], domain["instructions_per_second"]) == (1000, 10**8)
    console.confirm("Delete")
    console.shows("No mitigation domain yet.")


def test_gateways_lists_the_public_services(open_console, server, operator):
    service = scenery.named_tenant(operator, "press").post("/v1/services", name="news", public=True)
    console = open_console(server.operator_token)
    console.visit("gateways")
    [row] = console.rows("Public services")
    assert (row["Service"], row["Address"]) == ("press/news", service["url"])


def test_a_reservation_is_made_settled_and_released(open_console, server, operator):
    host, tenant = operator.host(capabilities=["openstack"]), operator.tenant()
    operator.patch(f"/v1/tenants/{tenant.id}", keystone_project_id="project-1")
    console = open_console(server.operator_token)
    console.visit("openstack")
    assert [row["Project"] for row in console.rows("Keystone projects")] == ["project-1"]

    def send(summary, button, values):
        form = console.page.locator("details", has_text=summary)
        form.locator("summary").click()
        for label, value in values.items():
            form.get_by_label(label, exact=True).fill(value)
        form.get_by_role("button", name=button).click()

    ids = {"Server's ID": "vm-1", "Project ID": "project-1", "Service ID": tenant.service()["id"]}
    send("Reserve a host", "Reserve", ids | {"Hosts": host.name})
    expect(console.button("Release vm-1")).to_be_visible()
    send("really is", "Settle", {"Server's ID": "vm-1", "Host": host.name, "CPUs": "3"})
    expect(console.button("Settle")).to_be_enabled()
    assert operator.all("/v1/loads", host_id=host.id)[0]["cpus"] == 3
    console.button("Release vm-1").click()
    console.confirm("Release")
    console.shows("Nothing is reserved.")


def test_a_hosts_ledger_goes_back_as_far_as_is_chosen(open_console, server, operator):
    host = operator.host()
    service, _ = operator.tenant().run(host)
    late = scenery.hours_ago(20 * 24)
    host.meter(service, {late: {"late_batches": 3}})
    console = open_console(server.operator_token)
    console.visit(f"hosts/{host.id}")
    console.shows("No traffic in the last 7 days.")
    span = console.card("Ledger").get_by_label("Span")
    span.select_option("90 days")
    expect(console.card("Ledger")).to_contain_text("Late batches")

    span.select_option("chosen hours")
    console.choose_hours(scenery.hours_ago(200 * 24), late)
    console.shows("by up to 92 days")
    console.choose_hours(scenery.hours_ago(21 * 24), late)
    console.shows("No traffic in the chosen hours.")
    console.choose_hours(late, scenery.hours_ago(19 * 24))
    expect(console.card("Ledger")).to_contain_text("Late batches")
    console.page.reload()
    expect(console.card("Ledger")).to_contain_text("Late batches")
