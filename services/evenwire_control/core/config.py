"""The control plane's settings. They come from the environment, which keeps secrets out of `ps`."""

import os
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, FilePath, ValidationError

from evenwire_control.core.errors import SetupError
from evenwire_control.core.fields import Endpoint

DATABASE_TIMEOUT_S = 20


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
    keystone_url: str | None = Field(default=None, pattern=r"^https?://")
    """Also accept this Keystone's tokens. A revocation there takes up to 30 seconds."""
    keystone_ca_file: FilePath | None = None
    """The CA that signed Keystone's certificate, in place of the system's."""
    repoint_hook: FilePath | None = None
    """A program that points a service's name at a host."""
    service_domain: Endpoint | None = Field(default=None, pattern=r"^[A-Za-z0-9.-]{1,200}:")
    """Gives each service a name in this domain, on this port, which follows the service."""
    job_lease_s: float = Field(default=120, ge=1, le=86_400)
    """For how long a silent worker keeps its job."""
    retime_s: float = Field(default=86_400, ge=1, le=31_536_000)
    """How often each deployed service's guest is timed again."""
    sweep_s: float = Field(default=5, ge=0.1, le=15)
    """How often to look for lost jobs, expired keys and names to repoint."""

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
    def database_file(self) -> Path:
        return self.state / "control.db"

    @property
    def vault_file(self) -> Path:
        return self.encryption_key_file or self.state / "encryption-keys"

    @property
    def operator_token_file(self) -> Path:
        return self.state / "operator-token"
