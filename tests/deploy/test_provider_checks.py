"""What the provider refuses at plan time, and that its limits and defaults are the API's."""

import json
import re

import pytest

WRONG = {
    'evenwire_host" "a" { name = "two words" }': "name must be a name of",
    'evenwire_host_ready" "a" {\n name = "a"\n timeouts { create = "5" }\n}': (
        'timeouts.create must be a duration like `90s` or `1h30m`, got: "5"'
    ),
    'evenwire_tenant" "a" {\n name = "a"\n quotas = { services = -1 }\n}': (
        "quotas.services value must be between 0 and 1000000, got: -1"
    ),
    'evenwire_service" "c" {\n name = "c"\n share = 1.5\n}': (
        "share must be a whole number, got: 1.5"
    ),
    'evenwire_token" "a" { role = "admin" }': 'got: "admin"',
    'evenwire_token" "b" {\n role = "operator"\n tenant_id = "t"\n}': "tenant_id cannot be set",
    'evenwire_clustering" "a" { corpus_id = "c" }': (
        "Exactly one of these attributes must be configured: [min_size,overhead_budget]"
    ),
    'evenwire_schedule_set" "a" { clustering_id = "../x" }': "clustering_id must be an ID",
    'evenwire_service" "a" {\n name = "a"\n endpoint = "a:65536"\n}': '65535, got: "a:65536"',
    'evenwire_service" "b" {\n name = "b"\n origins = ["https://example.org/"]\n}': (
        "origins[0] must be an origin"
    ),
    'evenwire_tenant" "b" {\n name = "b"\n domains = ["Example.org"]\n}': (
        'domains[Value("Example.org")] must be a DNS name'
    ),
    'evenwire_image_grant" "a" { image = "i" }': "set either tenant_id or public = true",
    'evenwire_instance" "a" {\n service_id = "s"\n image = "i"\n replicas = 2\n}': (
        'replicas value must be one of: ["1" "3" "5"], got: 2'
    ),
    'evenwire_instance" "b" {\n service_id = "s"\n image = "i"\n requires = ["kvm", ""]\n}': (
        'requires[Value("")] must be a name'
    ),
}
CLASHING = {
    f'evenwire_instance" "i{at}" {{\n service_id = "s"\n image = "i"\n {lines}\n}}': message
    for at, (lines, message) in enumerate(
        [
            ('cleansing = "delayed"', '"min_run_us" must be specified when "cleansing" is'),
            ("median_timing = true", "median_timing needs 3 or 5 replicas"),
            ("median_timing = true\n replicas = 3\n min_run_us = 100", "so drop min_run_us"),
            ('mitigation_domain = "d"\n cpus = 2', "so cpus must be 1"),
        ]
    )
}
UNUSABLE = {
    'evenwire_service" "a" { name = "a" }': "tenant_id is required",
    (
        'evenwire_instance" "a" {\n tenant_id = "t"\n service_id = "s"\n image = "i"\n'
        ' time_blurring = true\n requires = ["kvm"]\n}'
    ): "time_blurring runs a guest under emulation, not on kvm",
    'evenwire_corpus" "a" {\n tenant_id = "t"\n source = "lost.csv"\n}': "lost.csv: no such file",
    'evenwire_corpus" "b" {\n tenant_id = "t"\n source = "."\n}': "source . is not a file",
    'evenwire_token" "a" {\n tenant_id = "t"\n expires_at = "2001-01-01T00:00:00Z"\n}': (
        "expires_at is in the past"
    ),
}


@pytest.mark.parametrize(
    "mistakes", [WRONG, CLASHING, UNUSABLE], ids=["wrong", "clashing", "unusable"]
)
def test_a_plan_names_each_mistake(tofu, mistakes):
    tofu.write("\n".join(f'resource "{block}' for block in mistakes))
    refusal = tofu.refused("plan")
    assert [message for message in mistakes.values() if message not in refusal] == []
    assert refusal.count("Error:") == len(mistakes)


def test_an_import_id_cannot_name_another_route(tofu):
    tofu.write('resource "evenwire_tenant" "it" { name = "a" }')
    assert "id must be an ID" in tofu.refused("import", "evenwire_tenant.it", "../identity")


def test_limits_and_defaults_are_those_of_the_api(tofu, server):
    tofu.write("")
    (provider,) = json.loads(tofu.run("providers", "schema", "-json"))["provider_schemas"].values()
    ours = {
        name.removeprefix("evenwire_"): schema["block"]["attributes"]
        for name, schema in provider["resource_schemas"].items()
    }
    ours["quotas"] = ours["tenant"]["quotas"]["nested_type"]["attributes"]
    with server.client() as api:
        theirs = api.get("/openapi.json").json()["components"]["schemas"]
    # Each request, and those of its fields that the provider fills in by itself.
    requests = {
        "mitigation_domain": ("MitigationDomainSpec", []),
        "tenant": ("TenantSpec", []),
        "quotas": ("Quotas", []),
        "token": ("TokenCreate", []),
        "clustering": ("ClusteringSpec", ["previous_id", "afresh"]),
        "schedule_set": (
            "ScheduleSetSpec",
            ["also_fits_clustering_id", "also_fits_schedule_set_id"],
        ),
        "image_grant": ("ImageGrantSpec", []),
        "service": ("ServiceSpec", []),
        "instance": ("InstanceSpec", []),
    }
    for resource, (request, own) in requests.items():
        for name, field in theirs[request]["properties"].items():
            if name not in own:
                said = ours[resource][name]["description"]
                if "left as they are" in said:  # Then only a new object gets the API's default.
                    assert field.pop("default") == []
                assert _stated(said) == _declared(field), f"{resource}.{name}"


def _stated(description):
    default = re.search(r"The default is `(.*?)`", description)
    limits = re.search(r"must be (?:a whole number )?from (\S+) to (\S+)\.(?: |$)", description)
    choices = re.search(r"must be (`.*? or `.*?`)\.", description)
    return (
        default and json.loads(default[1]),
        limits and (float(limits[1]), float(limits[2])),
        choices and {*map(json.loads, re.findall("`(.*?)`", choices[1]))},
    )


def _declared(field):
    form = field.get("anyOf", [field])[0]
    most = form.get("maximum", form.get("exclusiveMaximum", 0) - 1)
    return (
        field.get("default"),
        (form["minimum"], most) if "minimum" in form else None,
        {*form["enum"]} if "enum" in form else None,
    )
