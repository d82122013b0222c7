"""What a gateway serves can be built again, asks for nothing but its script, and pads rightly."""

import json
import os
import random
import shutil
import string
import subprocess
import sys
from pathlib import Path

import pytest
from hpack import Encoder

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "guest-agent/browser"
INSTALLED = Path(sys.prefix, "share/evenwire/client")
MOST_BYTES = 150_000


def node(script, given):
    command = ["node", "--eval", f"const given = JSON.parse(fs.readFileSync(0)); {script}"]
    return json.loads(subprocess.check_output(command, input=json.dumps(given), text=True))


@pytest.mark.timeout(900)
def test_a_build_in_another_place_gives_what_the_gateway_serves(tmp_path, gateway):
    for folder in ("guest-agent", "hypervisor-core", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "TZ": "Asia/Tokyo"}
    build = [tmp_path / "guest-agent/browser/build.sh", tmp_path / "out", tmp_path / "work"]
    subprocess.run(build, env=env, check=True)

    (module,) = (tmp_path / "out").glob("*.wasm")
    for name in ("boot.html", "worker.js", module.name, "build.txt"):
        served = gateway.get(f"/.evenwire/{name}")
        assert served.content == (tmp_path / "out" / name).read_bytes(), name


def test_the_client_is_small():
    sizes = [file.stat().st_size for file in INSTALLED.glob("*.br")]
    assert len(sizes) == 3
    assert sum(sizes) < MOST_BYTES


def test_the_module_imports_only_the_script():
    (module,) = INSTALLED.glob("*.wasm")
    script = """const module = new WebAssembly.Module(fs.readFileSync(given));
        console.log(JSON.stringify(WebAssembly.Module.imports(module)))"""
    assert {each["module"] for each in node(script, str(module))} == {"script"}


@pytest.fixture(scope="module")
def pad():
    """Return, for each target, the target of its padded form and of that form unpadded."""
    esbuild = ROOT / "build/client/client-tools/node_modules/.bin/esbuild"
    command = [esbuild, "--bundle", "--global-name=address", SOURCE / "address.ts"]
    script = (
        subprocess.check_output(command, text=True)
        + """const targetOf = (url) => url.pathname + url.search;
        console.log(JSON.stringify(given.map((target) => {
            const padded = address.padded("https://example.org" + target);
            if (!address.isPadded(padded)) throw new Error(target);
            return [targetOf(padded), targetOf(address.unpadded(padded))];
        })))"""
    )
    return lambda targets: node(script, targets)


def lengths(target):
    return len(target), len(Encoder().encode([(":path", target)]))


def test_padded_addresses_have_one_length_plain_and_in_hpack(pad):
    generator = random.Random(1)
    letters = string.ascii_letters + string.digits + "-_~!$&()*+,;=:@"
    words = ("".join(generator.choices(letters, k=generator.randrange(70))) for _ in range(4000))
    targets = [f"/{next(words)}?q={next(words)}" for _ in range(2000)]
    targets += ["/", "/" + "a" * 120, "/" + "z" * 120, "/" + "%E4%B8%AD" * 15]
    results = pad(targets)
    assert [plain for _, plain in results] == targets
    assert len({lengths(padded) for padded, _ in results}) == 1
    assert len({lengths(target.ljust(256, "a")) for target in targets}) > 1


def test_a_very_long_address_shows_only_a_power_of_two(pad):
    results = pad(["/" + "name/" * count for count in range(60, 800, 7)])
    found = {lengths(padded) for padded, _ in results}
    assert sorted(length for length, _ in found) == [512, 1024, 2048, 4096, 8192]
