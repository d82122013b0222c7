"""The reader, with http/ and tunnel/, builds for WebAssembly, and needs no I/O and no clock."""

import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ["hypervisor-core/tunnel", "guest-agent/http", "guest-agent/reader"]
# The only headers beyond wasi-libc's. BSD's list macros include nothing, and the rest are those of
# two portable parsers and of Brotli.
LENT_HEADERS = {
    "sys/queue.h": Path("/usr/include", sysconfig.get_config_var("MULTIARCH")),
    "expat.h": "/usr/include",
    "expat_external.h": "/usr/include",
    "llhttp.h": "/usr/share/include/llhttp",
    "brotli": "/usr/include",
}
# What may be left for a home to link, beside tunnel/crypto.h: the parsers, and those functions of
# the C library that only compute.
MAY_NEED = re.compile(
    r"llhttp_\w+|XML_\w+|Brotli\w+|(mem|str)[a-z]+|is[a-z]{5,6}|tolower|v?snprintf|qsort|bsearch|"
    r"inet_(aton|ntop|pton)|[cm]alloc|realloc|free|abort|llabs"
)
CRYPTO = set(re.findall(r"(\w+)\(", (ROOT / "hypervisor-core/tunnel/crypto.h").read_text()))


@pytest.fixture(scope="module")
def compile_c(tmp_path_factory):
    lent = tmp_path_factory.mktemp("headers")
    (lent / "sys").mkdir()
    for name, folder in LENT_HEADERS.items():
        (lent / name).symlink_to(Path(folder, name))
    # Debian's clang would also search /usr/include, which holds Linux's headers.
    headers = ["-nostdlibinc", "-isystem/usr/include/wasm32-wasi", f"-isystem{lent}"]
    headers += [f"-I{ROOT / 'hypervisor-core'}", f"-I{ROOT / 'guest-agent'}"]
    warnings = ["-Wall", "-Wconversion", "-Werror"]
    command = ["clang", "--target=wasm32-wasi", "-D_GNU_SOURCE", "-c", *warnings, *headers]
    return lambda *paths, cwd: subprocess.run(
        [*command, *paths], cwd=cwd, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def objects(compile_c, tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    sources = [path for name in FOLDERS for path in (ROOT / name).rglob("*.c")]
    sources.remove(ROOT / "hypervisor-core/tunnel/libcrypto.c")
    result = compile_c(*sources, cwd=folder)
    assert result.returncode == 0, result.stderr
    assert len(list(folder.glob("*.o"))) == len(sources)
    return list(folder.glob("*.o"))


def other_needs(objects, folder):
    command = [
        "wasm-ld",
        "--no-entry",
        "--export-all",
        "--error-limit=0",
        "-o",
        "all.wasm",
        *objects,
    ]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    needs = set(re.findall(r"undefined symbol: (\w+)", result.stderr))
    assert "aead_seal" in needs, result.stderr
    return {name for name in needs - CRYPTO if not MAY_NEED.fullmatch(name)}


def test_the_reader_needs_only_parsers_ciphers_and_pure_functions(objects, tmp_path):
    assert other_needs(objects, tmp_path) == set()


@pytest.mark.parametrize("header", ["sys/epoll.h", "linux/futex.h", "openssl/evp.h"])
def test_a_header_of_this_system_is_caught(compile_c, tmp_path, header):
    (tmp_path / "planted.c").write_text(f'#include "reader/reader.h"\n#include <{header}>\n')
    assert f"'{header}' file not found" in compile_c("planted.c", cwd=tmp_path).stderr


def test_a_reading_of_the_clock_is_caught(compile_c, objects, tmp_path):
    (tmp_path / "planted.c").write_text(
        "#include <time.h>\n"
        "int planted(struct timespec *now) { return clock_gettime(CLOCK_MONOTONIC, now); }\n"
    )
    assert compile_c("planted.c", cwd=tmp_path).stderr == ""
    assert "clock_gettime" in other_needs([*objects, "planted.o"], tmp_path)
