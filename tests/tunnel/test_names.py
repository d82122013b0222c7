"""gpace and the corpus reader give every target the same name."""

import ctypes
import random
import subprocess
from pathlib import Path

import pytest

from evenwire_clustering.core.names import canonical_target

ROOT = Path(__file__).parents[2]
KEYS = ("id", "ID", "i", "a[]", "do")
PATH_PARTS = ["/", "/", "a", ".", "..", "%2F", "%2e", "%3F", "%", "+", "é", "%ff", "%00", ":", "&"]
QUERY_KEYS = [*KEYS, "%69d", "a%5B%5d", "id+", "", "utm", "id,do", "id%00"]
VALUE_PARTS = ["a", "b", "+", "%20", "%2B", "%26", "=", "?", "/", ":", "~", "é", "%ff", "%", "%00"]


class Buffer(ctypes.Structure):
    _fields_ = [
        ("memory", ctypes.c_void_p),
        *((name, ctypes.c_size_t) for name in ("start", "size", "allocated")),
    ]


@pytest.fixture(scope="module")
def name_in_c(tmp_path_factory):
    path = tmp_path_factory.mktemp("names") / "names.so"
    sources = [f"hypervisor-core/tunnel/{name}.c" for name in ("buffer", "libcrypto", "ipsec_mb")]
    command = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-Ihypervisor-core", "-Iguest-agent"]
    command += ["guest-agent/http/name.c", *sources, "-lcrypto", "-o", path]
    subprocess.run(command, cwd=ROOT, check=True)
    library = ctypes.CDLL(path)

    def name(target, keys):
        text, buffer = target.encode(), Buffer()
        size = ctypes.c_size_t(len(text))
        library.name_write(ctypes.byref(buffer), text, size, ",".join(keys).encode())
        written = ctypes.string_at(buffer.memory + buffer.start, buffer.size)
        library.buffer_free(ctypes.byref(buffer))
        return written.decode(errors="surrogateescape")

    return name


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("/doku.php?id=a:b&utm=1", "doku.php?id=a:b"),
        ("/?id=2#do=3", "?id=2"),
        ("http://a.example?id=2", "?id=2"),
        ("/a?id=&do&Id=1", "a"),
        ("/a?id=2&do=x+y&%69d=1&i=%2f", "a?do=x%20y&i=%2F&id=2&id=1"),
        ("/a+b?a[]=é", "a+b?a%5B%5D=%C3%A9"),
    ],
)
def test_a_name_keeps_only_the_pairs_that_select_a_page(name_in_c, target, name):
    assert name_in_c(target, KEYS) == canonical_target(target, KEYS) == name


def any_target(chance):
    def text(parts):
        return "".join(chance.choices(parts, k=chance.randrange(5)))

    pairs = [
        chance.choice(QUERY_KEYS) + chance.choice(["=", "=", "=", "", "%3D"]) + text(VALUE_PARTS)
        for _ in range(chance.randrange(6))
    ]
    start = chance.choice(["/", "/", "http://a.example:1/"])
    return f"{start}{text(PATH_PARTS)}?{'&'.join(pairs)}{chance.choice(['', '&', '#&id=1'])}"


def test_the_two_agree_on_random_targets(name_in_c):
    chance, with_query = random.Random(1), 0
    for _ in range(5000):
        target, keys = any_target(chance), chance.sample(KEYS, chance.randrange(len(KEYS) + 1))
        name = name_in_c(target, keys)
        assert name == canonical_target(target, keys), (target, keys)
        with_query += "=" in name
    assert with_query > 1000
