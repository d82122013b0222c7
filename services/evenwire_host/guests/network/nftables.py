"""A table of nftables rules that the agent owns. The kernel keeps it while no agent runs."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evenwire_host.core import programs
from evenwire_host.core.programs import ProgramFailedError

_LOOK_S = 5.0


@dataclass(frozen=True)
class Contents:
    chains: Mapping[str, Sequence[str]]
    """The lines of each chain, by its name."""
    sets: Mapping[str, str] = field(default_factory=dict)
    """The declaration of each set that rules add numbers to, by its name."""


class Table:
    """One thread at a time may use it."""

    def __init__(self, family: str, name: str) -> None:
        self._name = f"{family} {name}"
        self._rules: list[Any] | None = None
        self._elements: dict[str, list[int]] = {}
        self._looked_at = float("-inf")

    def check(self, contents: Contents) -> None:
        """Have the kernel try the contents, and change nothing."""
        _nft("--check", "--file", "-", given=self._script(contents, []))

    def load(self, contents: Contents) -> None:
        """Replace the rules in one step. A set that stays keeps its elements."""
        _nft("--file", "-", given=self._script(contents, self._list()))
        self._rules = _of_kind("rule", self._list())

    def changed(self) -> bool:
        """Whether others have changed it, as `nft flush ruleset` does. It looks every 5 seconds."""
        if self._rules is None or time.monotonic() < self._looked_at + _LOOK_S:
            return False
        self._looked_at = time.monotonic()
        return _of_kind("rule", self._list()) != self._rules

    def _list(self) -> list[dict[str, Any]]:
        """The table's objects. Its sets' elements are remembered, in case the table is deleted."""
        try:
            listed: list[dict[str, Any]] = json.loads(
                _nft("--json", "list", "table", *self._name.split())
            )["nftables"]
        except ProgramFailedError:  # There is no such table, or else loading it will say more.
            return []
        self._elements = {each["name"]: each.get("elem", []) for each in _of_kind("set", listed)}
        return listed

    def _script(self, contents: Contents, listed: list[dict[str, Any]]) -> str:
        chains, sets = ({each["name"] for each in _of_kind(k, listed)} for k in ("chain", "set"))
        lines = [f"add table {self._name}", f"flush table {self._name}"]
        lines += [f"delete chain {self._name} {name}" for name in chains]
        lines += [f"delete set {self._name} {name}" for name in sets - contents.sets.keys()]
        lines.append(f"table {self._name} {{")
        for name, declaration in contents.sets.items():
            lost = [] if name in sets else self._elements.get(name, [])
            elements = f"elements = {{ {', '.join(map(str, lost))} }};" if lost else ""
            lines.append(f"set {name} {{ {declaration}; {elements} }}")
        for name, rules in contents.chains.items():
            lines += [f"chain {name} {{", *rules, "}"]
        return "\n".join([*lines, "}\n"])


def _of_kind(kind: str, listed: list[dict[str, Any]]) -> list[Any]:
    return [each[kind] for each in listed if kind in each]


def _nft(*words: str, given: str = "") -> bytes:
    try:
        return programs.run(["nft", *words], given=given.encode())
    except ProgramFailedError as error:
        # nft quotes and underlines every rule that fails. The first is enough.
        raise ProgramFailedError(str(error).partition(" ^")[0]) from None
