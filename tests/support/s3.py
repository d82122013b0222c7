"""A real S3 server on loopback: MinIO, which `make minio` installs."""

import secrets
from pathlib import Path

import httpx

from tests.support.cache import CHECKOUT
from tests.support.ports import free_port
from tests.support.servers import _Process

BUCKET = "evenwire"
MINIO = CHECKOUT / "build/minio/bin/minio"


class Minio(_Process):
    def __init__(self, folder: Path) -> None:
        self.folder, self.log = folder / "minio", folder / "minio.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.key_id, self.secret = "evenwire", secrets.token_hex(16)

    def start(self) -> None:
        (self.folder / "data" / BUCKET).mkdir(parents=True, exist_ok=True)
        env = {
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": self.key_id,
            "MINIO_ROOT_PASSWORD": self.secret,
            "MINIO_BROWSER": "off",
            # It would otherwise ask its maker's site for a newer version.
            "MINIO_UPDATE": "off",
        }
        options = ["--quiet", "--address", f"127.0.0.1:{self.port}"]
        self._spawn([MINIO, "server", *options, self.folder / "data"], env=env)
        health = f"{self.url}/minio/health/cluster"
        self._await(lambda: httpx.get(health, trust_env=False).raise_for_status(), httpx.HTTPError)

    def settings(self) -> dict[str, str]:
        """Return the environment of a control plane that keeps its files under a new prefix."""
        return {
            "EVENWIRE_STORE_URL": f"s3://{BUCKET}/{secrets.token_hex(4)}",
            "EVENWIRE_STORE_ENDPOINT": self.url,
            "EVENWIRE_STORE_ACCESS_KEY_ID": self.key_id,
            "EVENWIRE_STORE_SECRET_ACCESS_KEY": self.secret,
        }
