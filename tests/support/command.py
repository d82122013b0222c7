"""The `evenwire` command, run inside the test's process because that is ten times quicker."""

import json
import os
import shlex
from dataclasses import dataclass
from typing import Any

import pytest

from evenwire import cli


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str


class Command:
    def __init__(self, capture: pytest.CaptureFixture[str], url: str, token: str) -> None:
        self._capture, self.url, self.token = capture, url, token

    def using(self, token: str) -> "Command":
        return Command(self._capture, self.url, token)

    def run(self, line: str) -> Result:
        self._capture.readouterr()
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:  # noqa: PT012
            for name in [name for name in os.environ if name.startswith("EVENWIRE_")]:
                patch.delenv(name)
            patch.setenv("EVENWIRE_URL", self.url)
            patch.setenv("EVENWIRE_TOKEN", self.token)
            cli.main(shlex.split(line))
        return Result(ended.value.code, *self._capture.readouterr())

    def text(self, line: str) -> str:
        result = self.run(line)
        assert result.code == 0, result.err
        return result.out

    def __call__(self, line: str) -> Any:
        return json.loads(self.text(f"{line} --json"))

    def fails(self, line: str, code: int = 1) -> str:
        """Check that it fails with one message and no output, and return the message."""
        result = self.run(line)
        assert (result.code, result.out) == (code, ""), result
        (message,) = [line for line in result.err.splitlines() if line.startswith("evenwire: ")]
        return message
