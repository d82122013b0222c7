"""The C folders include each other in one order, and no two files call each other."""

import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CORE = {"tunnel", "ring", "io"}
# A folder, and the other folders whose headers it may include.
MAY_INCLUDE = {
    "hypervisor-core/tunnel": set(),
    "hypervisor-core/ring": {"tunnel"},
    "hypervisor-core/io": {"tunnel"},
    "hypervisor-core/hypace": CORE,
    "hypervisor-core/isolation": CORE,
    "guest-agent/http": {"tunnel"},
    "guest-agent/reader": {"tunnel", "http"},
    "guest-agent/browser": {"tunnel", "http", "reader"},
    "guest-agent/sockets": {"tunnel", "io"},
    "guest-agent/connect": {"tunnel", "io", "http", "reader", "sockets"},
    "guest-agent/serve": CORE | {"http", "sockets"},
    "guest-agent/libgpace": CORE | {"http", "reader", "connect", "serve"},
    "guest-agent/main.c": {"io", "reader", "connect", "serve"},
}
INCLUDE = re.compile(r'^#include [<"]([^/\n]+)/', re.MULTILINE)
DEFINITION = re.compile(r"^(static )?\w[^(\n=]*?\b(\w+)\([^;{]*\)\n\{", re.MULTILINE)
CALL = re.compile(r"(?<![.>\w])(\w+)\(")


@pytest.fixture
def sources():
    paths = [*ROOT.glob("hypervisor-core/**/*.[ch]"), *ROOT.glob("guest-agent/**/*.[ch]")]
    return {str(path.relative_to(ROOT)): path.read_text() for path in paths}


def forbidden_includes(sources):
    folders = {"..", *(Path(folder).name for folder in MAY_INCLUDE)}
    found = set()
    for path, text in sources.items():
        top, own = Path(path).parts[:2]
        others = folders - MAY_INCLUDE[f"{top}/{own}"] - {own}
        found |= {(path, folder) for folder in INCLUDE.findall(text) if folder in others}
    return found


def files_in_a_cycle(sources):
    code = {
        path: re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
        for path, text in sources.items()
        if path.endswith(".c")
    }
    defined = {path: DEFINITION.findall(text) for path, text in code.items()}
    homes = {name: path for path in code for static, name in defined[path] if not static}
    calls = {}
    for path, text in code.items():
        names = set(CALL.findall(text)) - {name for _, name in defined[path]}
        calls[path] = {homes[name] for name in names if name in homes}
    try:
        graphlib.TopologicalSorter(calls).prepare()
    except graphlib.CycleError as error:
        return {Path(path).name for path in error.args[1]}
    return set()


def test_each_folder_includes_only_those_below_it(sources):
    assert forbidden_includes(sources) == set()


def test_an_include_from_above_is_caught(sources):
    sources["hypervisor-core/hypace/guest.c"] += '#include "http/http.h"\n'
    assert forbidden_includes(sources) == {("hypervisor-core/hypace/guest.c", "http")}


def test_calls_between_files_run_one_way(sources):
    assert files_in_a_cycle(sources) == set()


def test_a_call_back_up_is_caught(sources):
    sources["hypervisor-core/tunnel/exchange.c"] += "caller_reschedule(caller);"
    assert files_in_a_cycle(sources) == {"caller.c", "exchange.c"}
