"""The gateway's options, ports and reference page."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.gateway.ends import dial
from tests.support.gateway import program
from tests.support.ports import free_port
from tests.support.servers import PATIENCE_S, environment

REFERENCE = Path(__file__).parents[2] / "docs/reference/gateway.md"
GOOD = "--url http://127.0.0.1:{unused} --state state --udp :0"


def run(line, folder, **settings):
    return subprocess.run(
        [program(), *line.format(unused=free_port()).split()],
        env=environment({"EVENWIRE_GATEWAY_TOKEN": "unused", **settings}),
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("", 2, "--url must name the control plane"),
        (f"{GOOD} --colour", 2, "-colour"),
        (f"{GOOD} extra", 2, '"extra" is not an option'),
        (f"{GOOD} --state=", 2, "--state must name a folder"),
        (f"{GOOD} --udp=", 2, "there is nowhere to listen"),
        (f"{GOOD} --url http://127.0.0.1.invalid --state=", 2, "in the clear"),
        (f"{GOOD} --https :0", 2, "--https needs --acme-directory"),
        (f"{GOOD} --https :0 --acme-directory pebble", 2, "--acme-directory must be an https"),
        (f"{GOOD} --https :0 --cert-file a", 2, "go together"),
        (f"{GOOD} --sockets 0", 2, "--sockets must be more than 0"),
        (f"{GOOD} --address-mbits NaN", 2, "--address-mbits must be more than 0"),
        (f"{GOOD} --address-share-percent 101", 2, "cannot be more than 100"),
        (f"{GOOD} --proxy-protocol-from all", 2, "must list networks"),
        (f"{GOOD} --token-file missing", 1, "cannot read the token"),
        (f"{GOOD} --admin 80", 1, "cannot listen at --admin 80"),
        (f"{GOOD} --http :0 --client missing", 1, "name its folder with --client"),
        (f"{GOOD} --https :0 --cert-file a --key-file b", 1, "cannot use --cert-file"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(tmp_path, line, status, cause):
    result = run(line, tmp_path)
    assert (result.returncode, result.stdout) == (status, "")
    assert cause in result.stderr


def test_a_bad_variable_and_a_missing_token_are_named(tmp_path):
    soon = run(GOOD, tmp_path, EVENWIRE_GATEWAY_IDLE="soon")
    assert 'EVENWIRE_GATEWAY_IDLE cannot be "soon"' in soon.stderr
    assert "there is no token" in run(GOOD, tmp_path, EVENWIRE_GATEWAY_TOKEN="").stderr


def test_a_state_folder_is_private_and_has_one_gateway(stage, tmp_path):
    gateway = stage.start()
    assert "another gateway is using" in run(f"{GOOD} --state {gateway.state}", tmp_path).stderr
    assert (gateway.state / "spending.json").stat().st_mode & 0o777 == 0o600


def test_it_listens_only_where_it_is_told_and_a_bare_port_is_on_loopback(stage):
    gateway = stage.start()
    expected = {"http": gateway.http, "https": None, "udp": gateway.udp, "admin": gateway.admin}
    assert gateway.ready == expected
    with pytest.raises(ConnectionRefusedError):
        dial(f"127.0.0.2:{gateway.ports['http']}")


def test_the_reference_has_every_option_with_its_default(tmp_path):
    usage = re.findall(r"^  (--.*)\n +(.*)", run("--help", tmp_path).stdout, re.MULTILINE)
    real = {name: "".join(re.findall(r"\(default (\S+)\)", text)) for name, text in usage}
    rows = re.findall(r"^\| `(--.*?)` \| *(.*?) *\|", REFERENCE.read_text(), re.MULTILINE)
    assert len(real) > 20
    assert {name: default.strip("`") for name, default in rows} == real


def test_the_reference_has_every_metric_and_every_label(stage):
    samples = re.findall(
        r'^evenwire_gateway_(\w+)(?:\{\w+="(.*)"\})?', stage.start().probe("/metrics").text, re.M
    )
    words = {word for sample in samples for word in sample if word}
    assert len(words) > 40
    assert words - set(re.findall(r"`([\w-]+)`", REFERENCE.read_text())) == set()
