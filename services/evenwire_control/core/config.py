"""The control plane's settings. They come from the environment, which keeps secrets out of `ps`."""

import os
from ipaddress import ip_address
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, FilePath, ValidationError, field_validator

from evenwire_control.core.errors import SetupError
from evenwire_control.core.fields import Endpoint, Origin, dns_name, is_within

DATABASE_TIMEOUT_S = 20

_LONGEST_GATEWAY_DOMAIN = 190


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    state: Path
    """The state folder, as `--state` names it. It is `~/.local/state/evenwire` unless given."""
    database_url: str | None = Field(default=None, repr=False)
    """A PostgreSQL database; version 15 is tested. Without it, SQLite is used."""
    database_timeout_s: float = Field(default=DATABASE_TIMEOUT_S, ge=1, le=3600)
    """For how long PostgreSQL lets a silent process keep a transaction. A request waits half of
    that for a lock, and three times that for a statement."""
    broker_url: str | None = Field(default=None, repr=False)
    """A Redis server, which holds only job IDs and needs no persistence. Without it, jobs run
    inside `evenwire serve`."""
    encryption_key_file: Path | None = None
    """A file with one key of 64 hex digits a line, which is made at the first start if it is
    absent. Without it, the file is `encryption-keys` in the state folder."""
    store_url: str | None = Field(
        default=None, pattern=r"^(s3://[a-z0-9][a-z0-9.-]+(/[A-Za-z0-9._/-]*)?|file:///.+)$"
    )
    """Where tenants' files are kept: `s3://BUCKET/PREFIX`, or `file:///FOLDER`. Without it, they
    are in `content` in the state folder."""
    store_endpoint: str | None = Field(default=None, pattern=r"^https?://")
    """The URL of an S3 service other than Amazon's."""
    store_region: str | None = None
    """The bucket's region. Without it, `AWS_REGION` is used, or else `us-east-1`."""
    store_access_key_id: str | None = Field(default=None, repr=False)
    """The ID of the bucket's key. Without it, the usual `AWS_` variables or the machine's role are
    used."""
    store_secret_access_key: str | None = Field(default=None, repr=False)
    """The secret of that key."""
    store_grace_s: float = Field(default=86_400, ge=1, le=31_536_000)
    """For how long an uploaded file that nothing uses is kept."""
    keystone_url: str | None = Field(default=None, pattern=r"^https?://")
    """Also accept this Keystone's tokens. A revocation there takes up to 30 seconds."""
    keystone_ca_file: FilePath | None = None
    """The CA that signed Keystone's certificate, in place of the system's."""
    repoint_hook: FilePath | None = None
    """A program that points a service's name at a host."""
    service_domain: Endpoint | None = Field(default=None, pattern=r"^[A-Za-z0-9.-]{1,200}:")
    """Gives each service a name in this domain, on this port, which follows the service."""
    gateway_url: Origin | None = None
    """Where browsers reach the gateways, such as `https://sites.example.org`. Each service gets a
    name under it. Without it, no service can be public."""
    gateway_endpoint: Endpoint | None = None
    """Where `gpace connect` reaches the gateways over UDP. New client configs name it."""
    dns_resolver: Endpoint | None = None
    """The address and port of the resolver that finds the TXT records of tenants' domains. Without
    it, the system's resolver is used."""
    job_lease_s: float = Field(default=120, ge=1, le=86_400)
    """For how long a silent worker keeps its job."""
    retime_s: float = Field(default=86_400, ge=1, le=31_536_000)
    """How often each deployed service's guest is timed again."""
    sweep_s: float = Field(default=5, ge=0.1, le=15)
    """How often to look for lost jobs, expired keys and names to repoint."""

    @field_validator("gateway_url")
    @classmethod
    def _check_gateway_url(cls, url: str | None) -> str | None:
        if url and not 0 < len(_domain_of(url) or "") <= _LONGEST_GATEWAY_DOMAIN:
            raise ValueError(
                f"its host must be a DNS name of up to {_LONGEST_GATEWAY_DOMAIN} characters, "
                "because services get names under it"
            )
        if url and url.startswith("http:") and not is_within(_domain_of(url) or "", "localhost"):
            raise ValueError("it must be https, or browsers would not run the client")
        return url

    @field_validator("dns_resolver")
    @classmethod
    def _check_dns_resolver(cls, endpoint: str | None) -> str | None:
        if endpoint:
            ip_address(endpoint.rpartition(":")[0].strip("[]"))
        return endpoint

    @classmethod
    def from_environment(cls, state: Path) -> Self:
        """Read each setting from `EVENWIRE_` and its name in capitals."""
        given = {name: os.environ.get(f"EVENWIRE_{name.upper()}") for name in cls.model_fields}
        settings = {name: value for name, value in given.items() if value}
        try:
            return cls.model_validate({**settings, "state": state.absolute()})
        except ValidationError as error:
            first = error.errors()[0]
            raise SetupError(f"EVENWIRE_{str(first['loc'][0]).upper()}: {first['msg']}.") from None

    @property
    def gateway_domain(self) -> str | None:
        return self.gateway_url and _domain_of(self.gateway_url)

    @property
    def database_file(self) -> Path:
        return self.state / "control.db"

    @property
    def vault_file(self) -> Path:
        return self.encryption_key_file or self.state / "encryption-keys"

    @property
    def operator_token_file(self) -> Path:
        return self.state / "operator-token"


def _domain_of(origin: str) -> str | None:
    return dns_name(origin.split(":")[1].removeprefix("//"))
