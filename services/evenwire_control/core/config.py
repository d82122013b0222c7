"""The control plane's settings. They come from the environment, which keeps secrets out of `ps`."""

import os
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, FilePath, ValidationError

from evenwire_control.core.errors import SetupError
from evenwire_control.core.fields import Endpoint

DATABASE_TIMEOUT_S = 20


class Config(BaseModel):
    model_config = ConfigDict(frozen=True)

    state: Path
    database_url: str | None = Field(default=None, repr=False)
    database_timeout_s: float = Field(default=DATABASE_TIMEOUT_S, ge=1, le=3600)
    broker_url: str | None = Field(default=None, repr=False)
    encryption_key_file: Path | None = None
    keystone_url: str | None = Field(default=None, pattern=r"^https?://")
    keystone_ca_file: FilePath | None = None
    repoint_hook: FilePath | None = None
    service_domain: Endpoint | None = Field(default=None, pattern=r"^[A-Za-z0-9.-]{1,200}:")
    job_lease_s: float = Field(default=120, ge=1, le=86_400)
    sweep_s: float = Field(default=5, ge=0.1, le=15)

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
