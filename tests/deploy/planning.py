"""Planning and rendering a Terraform module, with no machine."""

import os
import re
import shutil

import yaml

from tests.deploy.lab import MODULE, module
from tests.deploy.machines import REPOSITORY

EXAMPLES = REPOSITORY / "terraform/examples"


def example(tofu, name):
    """A copy, so that OpenTofu leaves nothing in the repository."""
    shutil.copytree(EXAMPLES / name, tofu.folder, dirs_exist_ok=True)
    for file in [*tofu.folder.rglob("main.tf")]:
        original = EXAMPLES / name / file.relative_to(tofu.folder)
        source = os.path.relpath(MODULE.parent, original.parent)
        file.write_text(file.read_text().replace(source, str(MODULE.parent)))
    tofu.init()
    tofu.run("validate")


def rendered(tofu, text, label="host"):
    """The files in the user data of the module with that label."""
    tofu.write(text + f'\nresource "terraform_data" "it" {{ input = module.{label}.user_data }}')
    tofu.run("apply", "-auto-approve", "-target=terraform_data.it")
    user_data = tofu.state()["terraform_data.it"]["input"]
    assert len(user_data.encode()) < 16_000, "Some clouds take no more."
    written = yaml.safe_load(user_data)["write_files"]
    return {file["path"].rpartition("/")[2]: file["content"] for file in written}


def refuses_each(tofu, source, good, cases):
    """Each case is a change to the `good` arguments, and what its error must say."""
    # A plan stops early at some errors, so the cases that it did not reach go round again.
    left = {f"m{number}": case for number, case in enumerate(cases)}
    while left:
        tofu.write(
            "".join(module(label, "", source, **good | wrong) for label, (wrong, _) in left.items())
        )
        errors = tofu.refused("plan").split("Error: ")
        named = [
            label
            for label, (_, message) in left.items()
            if any(
                re.search(rf"modules?\W+{label}\b", error) and message in error for error in errors
            )
        ]
        assert named, "\n".join(errors)
        left = {label: case for label, case in left.items() if label not in named}
