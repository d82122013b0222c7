"""The Debian package, in a root of the newest Debian that holds only what it depends on."""

import json
import subprocess

import pytest

from evenwire_host.core import programs
from tests.deploy.lab import next_revision
from tests.deploy.machines import package
from tests.deploy.running import run
from tests.support.cloud import make_site
from tests.support.servers import PATIENCE_S, wait_until
from tests.support.traffic import arrives

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture
def installed(root):
    root.install(package())
    yield root
    root.run("dpkg --purge evenwire-host")


def test_it_holds_the_host_programs_and_nothing_of_the_control_plane():
    paths = [line.split()[-1] for line in run("dpkg-deb", "--contents", package()).splitlines()]
    commands = ("evenwire", "gpace", "hyblur", "hygate", "hypace", "hyturn")
    assert {f"./usr/bin/{name}" for name in commands} <= set(paths)
    unwanted = (
        "host/evenwire/",
        "evenwire_api",
        "evenwire_control",
        "numpy",
        "sqlalchemy",
        "pydantic",
    )
    assert not [path for path in paths if any(name in path for name in unwanted)]
    # Any other library would be a compiled module, which ties the package to one Python.
    plugins = "./usr/lib/evenwire-host/evenwire_host/qemu"
    libraries = {path for path in paths if path.endswith(".so")}
    assert libraries == {f"{plugins}/blur.so", f"{plugins}/gate.so"}


def test_its_agent_enrols_and_serves_a_shaped_fetch(installed, cloud, tmp_path):
    site = make_site(tmp_path / "site")
    (installed.path / "etc/evenwire/join-token").write_text(cloud.operator.hosts.join_token().token)
    with (installed.path / "etc/evenwire/host.toml").open("a") as config:
        config.write(f'url = "{cloud.server.url}"\nname = "packaged"\nlisten = "127.0.0.1:0"\n')
        config.write(f'image = ["packaged={cloud.web_server(site)}"]\n')
    assert json.loads(installed.run("evenwire host check --json"))["ok"]

    command = "evenwire host run --json --config /etc/evenwire/host.toml"
    command += " --join-token-file /etc/evenwire/join-token"
    agent = programs.spawn([*installed.enter, *command.split()], stdout=subprocess.PIPE)
    cloud.callback(agent.wait)
    cloud.callback(agent.kill)  # unshare ignores SIGTERM, and sends its child one as it dies.
    ready = json.loads(programs.first_line(agent, PATIENCE_S))
    installed.run(f"evenwire host check --wait {PATIENCE_S}")
    wait_until(lambda: cloud.operator.hosts.get(ready["host_id"]).online, "the host")
    cloud.grant("packaged")
    shop = cloud.shop_on(None, "packaged", site)
    assert arrives(cloud.connect(shop, ready["endpoint"]), site)
    agent.kill()
    wait_until(lambda: not cloud.operator.hosts.get(ready["host_id"]).online, "the host to stop")


def test_an_upgrade_and_a_removal_keep_the_config_and_state_and_a_purge_leaves_nothing(
    root, tmp_path
):
    root.install(package())
    root.run("echo 'zone = \"mine\"' >>/etc/evenwire/host.toml; mkdir /var/lib/evenwire-host")
    kept = "grep -q mine /etc/evenwire/host.toml; test -d /var/lib/evenwire-host"
    root.install(next_revision(package(), tmp_path))
    assert root.run(f"{kept}; evenwire --version").startswith("evenwire 0.")
    root.run(f"dpkg --remove evenwire-host; {kept}")
    assert not [path for path in root.traces() if path.startswith("/usr")]
    root.run("dpkg --purge evenwire-host")
    assert root.traces() == []


def test_a_bad_config_is_one_message(installed):
    script = "echo 'lisen = 1' >/tmp/bad; evenwire host run --config /tmp/bad 2>&1 || echo $?"
    message = "evenwire: /tmp/bad: there is no setting 'lisen'. Did you mean listen?"
    assert installed.run(script).splitlines() == [message, "2"]
