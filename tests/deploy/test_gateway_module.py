"""What the gateway module refuses and renders, and its example. No machine is involved."""

import json
import subprocess

import httpx

from evenwire_host.core import programs
from tests.deploy import readers
from tests.deploy.lab import GATEWAY_MODULE, module
from tests.deploy.planning import example, refuses_each, rendered
from tests.support.ports import free_port
from tests.support.servers import PATIENCE_S, environment

PACKAGE = {"url": "https://packages.example.com/gateway.deb", "sha256": "a" * 64}
ACME = {"directory": "https://acme.example.com/directory"}
PEM = "-----BEGIN CERTIFICATE----- AAAA -----END CERTIFICATE-----"
GOOD = {"url": "https://control.example.com", "token": "secret", "package": PACKAGE, "acme": ACME}
WRONG = [
    ({"url": "https://a\nLD_PRELOAD=/b"}, "url must be like"),
    ({"url": "http://control.example.com"}, "url must be https"),
    ({"ca_certificate": "ca.pem"}, "ca_certificate must be"),
    ({"package": PACKAGE | {"sha256": "abc"}}, "package.sha256 must be"),
    ({"package": PACKAGE | {"url": "https://a/\ncpus=b"}}, "package.url must be"),
    ({"token": ""}, "token must be"),
    ({"listen": {"https": ""}}, "listen must hold"),
    ({"listen": {"udp": "4790"}}, "listen must hold"),
    ({"listen": {"admin": "127.0.0.1:65536"}}, "listen must hold"),
    ({"acme": None}, "A gateway needs acme"),
    ({"acme": {"directory": "http://acme.example.com"}}, "acme.directory must be"),
    ({"acme": ACME | {"email": "a@b\nc"}}, "acme.email must be"),
    ({"certificate": "cert.pem", "private_key": "PRIVATE KEY-----"}, "certificate must be"),
    ({"certificate": PEM}, "private_key goes with"),
    ({"private_key": "PRIVATE KEY-----"}, "private_key goes with"),
    ({"cpus": [-1]}, "cpus must be"),
    ({"options": {"--sockets": 5}}, "options must map"),
    ({"options": {"idle": "1m\nLD_PRELOAD=/b"}}, "options must map"),
    ({"options": {"token": "secret"}}, "options names one"),
    ({"ssh": {"host": "192.0.2.7"}}, "ssh.host_key"),
    ({"timeout_minutes": 0}, "timeout_minutes must be"),
]


def user_data(tofu, **arguments):
    return rendered(tofu, module("gateway", "", GATEWAY_MODULE, **GOOD | arguments), "gateway")


def settings_in(text):
    return dict(line.split("=", 1) for line in text.splitlines() if not line.startswith("#"))


def test_each_wrong_variable_is_named_at_plan_time(tofu):
    refuses_each(tofu, GATEWAY_MODULE, GOOD, WRONG)


def test_the_defaults_publish_all_but_the_metrics_and_the_token_has_a_file_of_its_own(tofu):
    files = user_data(tofu)
    assert settings_in(files["settings"]) == {
        "EVENWIRE_URL": GOOD["url"],
        "EVENWIRE_GATEWAY_ACME_DIRECTORY": ACME["directory"],
        "EVENWIRE_GATEWAY_HTTPS": "0.0.0.0:443",
        "EVENWIRE_GATEWAY_HTTP": "0.0.0.0:80",
        "EVENWIRE_GATEWAY_UDP": "0.0.0.0:4790",
        "EVENWIRE_GATEWAY_ADMIN": "127.0.0.1:8471",
    }
    assert [name for name, content in files.items() if "secret" in content] == ["token"]
    assert files["provision.sh"] == (GATEWAY_MODULE / "provision.sh").read_text()


def test_the_gateway_runs_on_the_files_that_it_renders(tofu, cloud, tmp_path):
    pair = readers.certificate(tmp_path).certificate.read_text()
    chain, end, key = pair.partition("-----END CERTIFICATE-----")
    ports = {name: f"127.0.0.1:{free_port()}" for name in ("https", "admin", "udp")}
    files = user_data(
        tofu,
        url=cloud.server.url,
        allow_http=True,
        token=cloud.operator.tokens.create(role="gateway").token,
        acme=None,
        certificate=chain + end,
        private_key=key,
        listen=ports | {"http": ""},
        options={"address-sockets": 256, "idle": "5m"},
    )
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    settings = settings_in(files["settings"].replace("/etc/evenwire-gateway", str(tmp_path)))
    assert settings["EVENWIRE_GATEWAY_ADDRESS_SOCKETS"] == "256"

    command = [programs.find_program("evenwire-gateway"), "--state=state", "--token-file=token"]
    options = {"cwd": tmp_path, "env": environment(settings), "stdout": subprocess.PIPE}
    gateway = programs.spawn(command, **options)
    cloud.callback(programs.stop, gateway)
    assert json.loads(programs.first_line(gateway, PATIENCE_S)) == ports | {"http": None}
    assert httpx.get(f"http://{ports['admin']}/readyz", trust_env=False).is_success


def test_the_example_plans(tofu):
    example(tofu, "gateways")
    host_keys = dict.fromkeys(["192.0.2.7", "192.0.2.8"], "ssh-ed25519 AAAA")
    plan = tofu.plan(
        url=GOOD["url"],
        host_keys=host_keys,
        package_file=__file__,
        acme_directory=ACME["directory"],
    )
    machines = [f'module.gateway["{address}"].terraform_data.ssh[0]' for address in host_keys]
    assert plan == dict.fromkeys(["evenwire_token.gateways", *machines], "create")
