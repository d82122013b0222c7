"""Make each Secret that the arguments name as NAME/KEY, with a random value, unless it exists.

This runs in the cluster so that no render holds a secret, and so that Helm never owns these
Secrets: no upgrade, rollback or uninstall can change them.
"""

import os
import secrets
import ssl
import sys
from pathlib import Path

import httpx

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def make(kubernetes: httpx.Client, name: str, key: str) -> str:
    # An operator appends lines to the key file, whereas a password becomes part of a URL.
    value = secrets.token_hex(32) + ("" if key == "password" else "\n")
    # With an instance label, a GitOps tool could take the Secret for a stray and prune it.
    metadata = {"name": name, "labels": {"app.kubernetes.io/name": "evenwire"}}
    answer = kubernetes.post(
        f"/api/v1/namespaces/{(ACCOUNT / 'namespace').read_text()}/secrets",
        json={"metadata": metadata, "stringData": {key: value}},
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
