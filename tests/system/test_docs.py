"""The docs' links lead somewhere, and their settings are those of the code."""

import re
import subprocess
from pathlib import Path

import pytest
import typer.main

from evenwire import cli
from evenwire_control.content.specs import ScheduleOptions
from evenwire_control.core.config import Config
from evenwire_control.core.errors import Code
from evenwire_control.placement.specs import InstanceSpec
from evenwire_control.services.specs import ServiceSettings
from evenwire_control.tenants.specs import Quotas

CHECKOUT = Path(__file__).parents[2]
REFERENCE = CHECKOUT / "docs" / "reference"
SETTINGS = REFERENCE / "settings.md"


def sources():
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=True)
    return [path for name in listed.stdout.split("\0") if (path := CHECKOUT / name).is_file()]


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    slugs = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
    return slugs | set(re.findall(r'<a id="([^"]+)"', prose(page)))


def resolves(origin, target):
    name, _, anchor = target.partition("#")
    path = origin.parent / name if name else origin
    return path.exists() and (not anchor or anchor in anchors(path))


def links(page):
    return [target for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in target]


def test_every_link_and_anchor_resolves():
    found = [(page, link) for page in sources() if page.suffix == ".md" for link in links(page)]
    assert len(found) > 100
    assert not "\n".join(f"{page}: {link}" for page, link in found if not resolves(page, link))


def test_a_missing_page_and_a_missing_anchor_are_noticed():
    assert resolves(SETTINGS, "#quotas")
    assert not resolves(SETTINGS, "#no-such-heading")
    assert not resolves(SETTINGS, "no-such-page.md")


def test_every_page_that_the_source_names_exists():
    found = [
        (source, page)
        for source in sources()
        if source.suffix != ".md"
        for page in re.findall(
            r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", source.read_text(errors="replace")
        )
    ]
    assert len(found) > 20
    assert [each for each in found if not resolves(CHECKOUT / "README.md", each[1])] == []


def test_the_readme_lists_every_page():
    listed = {CHECKOUT / link.partition("#")[0] for link in links(CHECKOUT / "README.md")}
    assert set((CHECKOUT / "docs").rglob("*.md")) <= listed


def section(page, heading):
    return re.split(r"\n#+ ", re.split(rf"\n#+ {heading}\n", page.read_text())[1])[0]


def defaults(heading):
    rows = re.findall(r"^\| `(\w+)` \|.*?\|(.*?)\|", section(SETTINGS, heading), re.MULTILINE)
    return dict(rows)


@pytest.mark.parametrize(
    ("heading", "model", "spelling"),
    [
        ("Quotas", Quotas, str),
        ("Services", ServiceSettings, str),
        ("Schedule sets", ScheduleOptions, str),
        ("Instances", InstanceSpec, str),
        ("Control plane", Config, lambda name: f"EVENWIRE_{name.upper()}"),
    ],
)
def test_the_reference_has_every_setting_with_its_default(heading, model, spelling):
    stated = defaults(heading)
    for name, field in model.model_fields.items():
        if field.is_required():
            continue
        default = stated[spelling(name)].strip(" `").replace(",", "")
        if type(field.default) in (int, float):
            assert float(default) == field.default, name
        elif isinstance(field.default, str):
            assert default == field.default, name


def test_the_reference_has_every_option_of_the_agent():
    run = typer.main.get_command(cli.build()).commands["host"].commands["run"]
    stated = set(re.findall(r"--[\w-]+", section(REFERENCE / "commands.md", "evenwire host run")))
    assert [p.name for p in run.params if not stated & {*p.opts, *p.secondary_opts}] == []


def test_the_reference_has_every_error_code():
    stated = set(re.findall(r"`(\w+)`", section(REFERENCE / "api.md", "Errors")))
    assert {code.value for code in Code} <= stated
