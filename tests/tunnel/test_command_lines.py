"""What the five programs say to a command line that they cannot use."""

import subprocess

import pytest

from tests.tunnel.rig import program


def run(line):
    name, *words = line.split()
    return subprocess.run([program(name), *words], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("gpace", "say connect, serve, pack or blur. See gpace --help"),
        ("hypace walk", "say run or probe. See hypace --help"),
        ("gpace serve --upstream", "--upstream needs a value"),
        ("gpace serve --colour", "--colour is not an option. See gpace --help"),
        ("gpace serve --upstream a:1 more", "more is not an option"),
        ("gpace blur --bits 8 --", "blur needs --bits N, and a command after --"),
        ("hypace run --threads 0", '--threads takes a whole number from 1 to 64, not "0"'),
        ("hypace run --cpus 0,x", "--cpus takes a whole number"),
        ("hypace run --control c --lead-us 501", "--input-delay-us must be at least --lead-us"),
        ("hygate domain --ring 999", "--ring names a descriptor that is not open"),
        ("hygate test --plugin p --", "this needs --plugin, and QEMU's command"),
        ("hygate test --plugin p" + " --file f" * 8, "QEMU can be given at most 8 files"),
        ("hyblur --cap 8", "give --board FILE and --cap BITS"),
        ("hyturn --floor-us 100", "give --cpu N and --floor-us MICROSECONDS"),
    ],
)
def test_a_bad_command_line_names_its_cause(line, cause):
    result = run(line)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr


@pytest.mark.parametrize("line", ["gpace -h", "hypace probe --help", "hyturn --help"])
def test_help_is_no_error(line):
    result = run(line)
    assert (result.returncode, result.stderr) == (0, "")
    assert f"{line.split()[0]} " in result.stdout
