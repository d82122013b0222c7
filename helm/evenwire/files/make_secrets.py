"""Make each Secret that the arguments name as NAME/KEY, with a random value, unless it exists.

NAME/tls.crt/HOST makes a certificate for HOST instead, which is its own CA.

This runs in the cluster so that no render holds a secret, and so that Helm never owns these
Secrets: no upgrade, rollback or uninstall can change them.
"""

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
# Nothing renews it, and only the ingress controller trusts it, so it must outlast the cluster.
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
    # With an instance label, a GitOps tool could take the Secret for a stray and prune it.
    metadata = {"name": name, "labels": {"app.kubernetes.io/name": "evenwire"}}
    answer = kubernetes.post(
        f"/api/v1/namespaces/{(ACCOUNT / 'namespace').read_text()}/secrets",
        json={"metadata": metadata, "stringData": data},
    )
    if answer.status_code == httpx.codes.CONFLICT:
        return f"Kept the Secret {name}."
    if not answer.is_success:
        sys.exit(f"Cannot make the Secret {name}: {answer.status_code} {answer.text}")
    return f"Made the Secret {name}."


def main() -> None:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    with httpx.Client(
        base_url=httpx.URL(scheme="https", host=host, port=int(port)),
        headers={"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}"},
        verify=ssl.create_default_context(cafile=ACCOUNT / "ca.crt"),
        timeout=30,
    ) as kubernetes:
        for argument in sys.argv[1:]:
            print(make(kubernetes, *argument.split("/")))


if __name__ == "__main__":
    main()
