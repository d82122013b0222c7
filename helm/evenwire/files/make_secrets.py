"""Make each Secret that the arguments name as NAME/KEY, with a random value, unless it exists.

NAME/tls.crt/HOST makes a certificate for HOST instead, which is its own CA. If PUBLISH_CA_OF
names such a Secret, its CA is copied to a ConfigMap of the same name, where a Gateway can read it.

This runs in the cluster so that no render holds a secret, and so that Helm never owns these
Secrets: no upgrade, rollback or uninstall can change them.
"""

import base64
import os
import secrets
import ssl
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# With an instance label, a GitOps tool could take these objects for strays and prune them.
LABELS = {"app.kubernetes.io/name": "evenwire"}
# Nothing renews the certificate, so it must outlast the cluster. Only the proxy in front trusts it.
CERTIFICATE_LIFE = timedelta(days=25 * 365)


def certificate(host: str) -> dict[str, str]:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Evenwire API")])
    start, serial = datetime.now(UTC) - timedelta(days=1), x509.random_serial_number()
    signed = (
        x509.CertificateBuilder(
            name, name, key.public_key(), serial, start, start + CERTIFICATE_LIFE
        )
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    public = signed.public_bytes(Encoding.PEM).decode()
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    return {"tls.crt": public, "tls.key": private, "ca.crt": public}


def make(kubernetes: httpx.Client, name: str, key: str, host: str = "") -> str:
    # An operator appends lines to the key file, whereas a password becomes part of a URL.
    value = secrets.token_hex(32) + ("" if key == "password" else "\n")
    data = certificate(host) if host else {key: value}
    secret = {"metadata": {"name": name, "labels": LABELS}, "stringData": data}
    answer = kubernetes.post("secrets", json=secret)
    if answer.status_code == httpx.codes.CONFLICT:
        return f"Kept the Secret {name}."
    require(answer, f"make the Secret {name}")
    return f"Made the Secret {name}."


def publish_ca(kubernetes: httpx.Client, name: str) -> str:
    secret = require(kubernetes.get(f"secrets/{name}"), f"read the Secret {name}").json()
    config_map = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "labels": LABELS},
        "data": {"ca.crt": base64.b64decode(secret["data"]["ca.crt"]).decode()},
    }
    # A server-side apply makes the ConfigMap, or updates it if the certificate was made again.
    answer = kubernetes.patch(
        f"configmaps/{name}?fieldManager=evenwire&force=true",
        headers={"Content-Type": "application/apply-patch+yaml"},
        json=config_map,
    )
    require(answer, f"write the ConfigMap {name}")
    return f"Wrote the ConfigMap {name}."


def require(answer: httpx.Response, action: str) -> httpx.Response:
    if not answer.is_success:
        sys.exit(f"Cannot {action}: {answer.status_code} {answer.text}")
    return answer


def main() -> None:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    path = f"/api/v1/namespaces/{(ACCOUNT / 'namespace').read_text()}"
    with httpx.Client(
        base_url=httpx.URL(scheme="https", host=host, port=int(port), path=path),
        headers={"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}"},
        verify=ssl.create_default_context(cafile=ACCOUNT / "ca.crt"),
        timeout=30,
    ) as kubernetes:
        for argument in sys.argv[1:]:
            print(make(kubernetes, *argument.split("/")))
        if name := os.environ.get("PUBLISH_CA_OF"):
            print(publish_ca(kubernetes, name))


if __name__ == "__main__":
    main()
