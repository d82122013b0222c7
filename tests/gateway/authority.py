"""Pebble, which is an ACME server for tests, and the DNS server that comes with it."""

import json
import subprocess

import httpx

from tests.gateway.ends import dial, trusting
from tests.support.ports import free_port
from tests.support.servers import _Process


def self_signed(folder, alternative_name):
    """Write a certificate and its key, over any that are there, and return their paths."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = ["openssl", "req", "-x509", "-nodes", "-subj", "/CN=test", "-newkey", "ec"]
    command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-out", certificate, "-keyout", key]
    command += ["-addext", f"subjectAltName={alternative_name}"]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


class Dns(_Process):
    """Every name has the address 127.0.0.1."""

    def __init__(self, folder):
        self.log = folder / "dns.log"
        self.endpoint, self._management = (f"127.0.0.1:{free_port()}" for _ in range(2))

    def start(self):
        off = [f"-{name}=" for name in ("http01", "https01", "tlsalpn01", "defaultIPv6")]
        ours = [f"-dns01={self.endpoint}", f"-management={self._management}"]
        self._spawn(["pebble-challtestsrv", *off, *ours])
        self._await(lambda: dial(self._management).close(), OSError)

    def set_txt(self, name, value):
        record = {"host": f"{name}.", "value": value}
        url = f"http://{self._management}/set-txt"
        httpx.post(url, json=record, trust_env=False).raise_for_status()


class Pebble(_Process):
    """It makes real challenges, at the ports of one gateway."""

    def __init__(self, folder, dns, ports):
        self.log, self._config, self._dns = folder / "pebble.log", folder / "pebble.json", dns
        self._certificate, key = self_signed(folder, "IP:127.0.0.1")
        self._endpoint, self._management = (f"127.0.0.1:{free_port()}" for _ in range(2))
        settings = {
            "listenAddress": self._endpoint,
            "managementListenAddress": self._management,
            "certificate": str(self._certificate),
            "privateKey": str(key),
            "httpPort": ports["http"],
            "tlsPort": ports["https"],
        }
        self._config.write_text(json.dumps({"pebble": settings}))
        self.gateway_options = [
            f"--acme-directory=https://{self._endpoint}/dir",
            f"--acme-ca-file={self._certificate}",
        ]

    def start(self):
        settings = ["PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0", "PEBBLE_AUTHZREUSE=0"]
        options = ["-config", self._config, "-dnsserver", self._dns.endpoint]
        self._spawn(["env", *settings, "pebble", *options])
        for endpoint in (self._endpoint, self._management):
            self._await(lambda endpoint=endpoint: dial(endpoint).close(), OSError)
        url, verify = f"https://{self._management}/roots/0", trusting(cafile=self._certificate)
        self.trust = trusting(cadata=httpx.get(url, verify=verify, trust_env=False).text)
