"""Real OpenTofu, in one folder, with the provider that `make terraform-tools` builds."""

import json
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from tests.support.servers import environment

BUILD = Path(__file__).parents[2] / "build"
TOFU = BUILD / "tofu/bin/tofu"

_VERSIONS = """
terraform {
  required_providers {
    evenwire = { source = "evenwire.internal/evenwire/evenwire" }
  }
}
"""


class Tofu:
    """Variables that are given once stay set."""

    patience_s = 280

    def __init__(self, folder: Path, settings: Mapping[str, str]) -> None:
        assert TOFU.exists(), "OpenTofu is not installed. Run `make terraform-tools`."
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.variables = folder, {}
        self.env = {k: v for k, v in environment({}).items() if not k.startswith("TF_")}
        self.env |= {"TF_CLI_CONFIG_FILE": str(BUILD / "terraform/tofurc"), "TF_INPUT": "0"}
        self.env |= settings

    def write(self, configuration: str) -> None:
        (self.folder / "versions.tf").write_text(_VERSIONS)
        (self.folder / "main.tf").write_text(configuration)
        self.init()

    def init(self) -> None:
        self.run("init", "-no-color")

    def apply(self, **variables: object) -> str:
        return self.run(*self._command("apply", variables))

    def destroy(self, **variables: object) -> str:
        return self.run(*self._command("destroy", variables))

    def plan(self, **variables: object) -> dict[str, str]:
        """What would happen to each resource that would change. The plan is kept as `saved`."""
        self.run(*self._command("plan", variables), "-out=saved")
        changes = json.loads(self.run("show", "-json", "saved")).get("resource_changes", [])
        actions = {each["address"]: ",".join(each["change"]["actions"]) for each in changes}
        return {address: action for address, action in actions.items() if action != "no-op"}

    def refused(self, verb: str, *args: str, **variables: object) -> str:
        """The errors of a run that must fail, on one line."""
        result = self._run(*self._command(verb, variables), *args)
        assert result.returncode == 1, result.stdout + result.stderr
        return " ".join(result.stderr.split())

    def warnings(self, *args: str, **variables: object) -> str:
        """The warnings of a plan that must succeed, on one line."""
        printed = self.run(*self._command("plan", variables), *args)
        return " ".join(printed.partition("Warning:")[2].split())

    def state(self) -> dict[str, dict]:
        root = json.loads(self.run("show", "-json")).get("values", {}).get("root_module", {})
        return {resource["address"]: resource["values"] for resource in _resources(root)}

    def outputs(self) -> dict[str, object]:
        outputs = json.loads(self.run("output", "-json"))
        return {name: output["value"] for name, output in outputs.items()}

    def run(self, *args: str) -> str:
        result = self._run(*args)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def _command(self, verb: str, variables: Mapping[str, object]) -> list[str]:
        if variables:
            self.variables |= variables
            text = json.dumps(self.variables, default=str)
            (self.folder / "test.auto.tfvars.json").write_text(text)
        return [verb, "-no-color", *(["-auto-approve"] if verb in ("apply", "destroy") else [])]

    def _run(self, *args: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [TOFU, *args],
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=self.patience_s,
        )


def _resources(module: dict) -> Iterator[dict]:
    yield from module.get("resources", [])
    for child in module.get("child_modules", []):
        yield from _resources(child)
