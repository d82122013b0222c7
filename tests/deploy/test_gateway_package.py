"""The gateway's Debian package, in a root of the newest Debian. No systemd runs there."""

import json
import re
import subprocess

import httpx
import pytest

from evenwire_host.core import programs
from tests.deploy import readers
from tests.deploy.lab import next_revision
from tests.deploy.machines import package
from tests.deploy.running import run
from tests.support.servers import PATIENCE_S, ControlServer

pytestmark = pytest.mark.timeout(1200)

ETC, UNIT = "etc/evenwire-gateway", "usr/lib/systemd/system/evenwire-gateway.service"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ControlServer(tmp_path_factory.mktemp("control") / "state", readers.SETTINGS) as server:
        yield server


@pytest.fixture
def installed(root):
    root.install(package("gateway"))
    yield root
    root.run("dpkg --purge evenwire-gateway")


def as_its_unit(root):
    """A script that starts the gateway with its unit's command, user, settings and credential."""
    unit = dict(re.findall(r"^(\w+)=(.*)", (root.path / UNIT).read_text(), re.MULTILINE))
    name, source = unit["LoadCredential"].split(":")
    command = unit["ExecStart"].replace("%S", "/var/lib").replace("%d", "/run/credentials")
    return f"""
        install -d -m 700 -o {unit["User"]} /var/lib/{unit["StateDirectory"]} /run/credentials
        install -m 400 -o {unit["User"]} {source} /run/credentials/{name}
        set -a; . {unit["EnvironmentFile"]}
        exec setpriv --reuid={unit["User"]} --regid={unit["User"]} --init-groups --pdeathsig=keep \\
            {command}
    """


def test_it_serves_the_client_and_relays_a_shaped_fetch(installed, cloud, tmp_path):
    shop, tls = cloud.shop(), readers.certificate(tmp_path)
    url, etc = readers.open_to_all(cloud, shop), installed.path / ETC
    (etc / "token").write_text(cloud.operator.tokens.create(role="gateway").token)
    for name in ("cert.pem", "key.pem"):
        (etc / name).write_text(tls.certificate.read_text())
    # An operator takes out the comment signs, so this also shows that those lines are right.
    text = re.sub(
        r"#(\w+_(URL|HTTPS?|UDP|CERT_FILE|KEY_FILE)=)", r"\1", (etc / "settings").read_text()
    )
    text = re.sub(r"=[\d.]+:\d+", "=127.0.0.1:0", text)
    (etc / "settings").write_text(re.sub("(?<=_URL=).*", cloud.server.url, text))

    command = [*installed.enter, "sh", "-ec", as_its_unit(installed)]
    gateway = programs.spawn(command, stdout=subprocess.PIPE)
    cloud.callback(gateway.wait)
    cloud.callback(gateway.kill)  # unshare ignores SIGTERM, and sends its child one as it dies.
    ports = json.loads(programs.first_line(gateway, PATIENCE_S))
    assert all(ports.values())
    assert httpx.get(f"http://{ports['admin']}/readyz", trust_env=False).is_success
    readers.check_client(ports["https"], url, tls.ca)
    readers.check_relay(ports["udp"], cloud, shop)


def test_as_installed_it_says_what_is_missing_and_is_not_restarted(installed):
    installed.run(f"touch /{ETC}/token")
    *message, status = installed.run(f"({as_its_unit(installed)}) 2>&1 || echo $?").splitlines()
    assert "--url must name the control plane" in message[0]
    assert f"\nRestartPreventExitStatus={status}\n" in (installed.path / UNIT).read_text()
    assert not [*(installed.path / "etc/systemd").rglob("evenwire-gateway.service")]


def test_systemd_accepts_its_unit_and_finds_it_confined(installed, tmp_path):
    def exposure(text):
        (tmp_path / "gateway.service").write_text(text)
        report = run("systemd-analyze", "security", "--offline=true", tmp_path / "gateway.service")
        return float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1])

    text = (installed.path / UNIT).read_text()
    text = text.replace("ExecStart=/", f"ExecStart={installed.path}/")
    assert exposure(text) < 2 < 8 < exposure(text.partition("User=")[0])
    (tmp_path / "gateway.service").write_text(text)
    command = ["systemd-analyze", "verify", tmp_path / "gateway.service"]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")


def test_it_carries_the_licence_of_each_module(installed):
    program = installed.path / "usr/bin/evenwire-gateway"
    modules = re.findall(r"^\tdep\t(\S+)\t(\S+)", run("go", "version", "-m", program), re.MULTILINE)
    text = (installed.path / "usr/share/doc/evenwire-gateway/copyright").read_text()
    licences = dict(re.findall(r"^== (\S+) ==\n(.*?)(?=^== |\Z)", text, re.MULTILINE | re.DOTALL))
    assert len(modules) > 5
    for path, version in modules:
        assert len(licences[f"{path.rpartition('/')[2]}@{version}"]) > 200, path


def test_an_upgrade_and_a_removal_keep_its_settings_and_a_purge_leaves_nothing(root, tmp_path):
    root.install(package("gateway"))
    root.run(
        f"echo '# mine' >>/{ETC}/settings; touch /{ETC}/token; mkdir /var/lib/evenwire-gateway"
    )
    kept = f"grep -q mine /{ETC}/settings; test -e /{ETC}/token; test -d /var/lib/evenwire-gateway"
    root.install(next_revision(package("gateway"), tmp_path, f"{ETC}/settings"))
    root.run(f"{kept}; dpkg --remove evenwire-gateway; {kept}")
    root.run("dpkg --purge evenwire-gateway")
    assert root.traces() == []


def test_it_shares_no_file_with_the_hosts_package():
    def files(part):
        lines = run("dpkg-deb", "--contents", package(part)).splitlines()
        return {line.split()[5] for line in lines if not line.startswith("d")}

    assert "./usr/bin/evenwire-gateway" in files("gateway")
    assert not files("gateway") & files("host")
