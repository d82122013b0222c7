"""The control plane's parts, put together once for each process."""

from collections.abc import Iterator
from contextlib import contextmanager

from evenwire_control.core import postgresql, schema  # noqa: F401 (foreign keys need every table)
from evenwire_control.core.broker import Broker
from evenwire_control.core.config import Config
from evenwire_control.core.database import Database, sqlite_url
from evenwire_control.core.errors import SetupError
from evenwire_control.core.revocations import Record
from evenwire_control.core.scope import Scope
from evenwire_control.core.vault import Vault
from evenwire_control.migrations import migrate


class ControlPlane:
    def __init__(self, config: Config, *, for_jobs: bool = False) -> None:
        if config.broker_url and not config.database_url:
            raise SetupError("EVENWIRE_BROKER_URL is set, so set EVENWIRE_DATABASE_URL too.")
        if config.database_url:
            url = postgresql.parse_url(config.database_url)
        else:
            url = sqlite_url(config.database_file)
        self.config = config
        self.database = Database(url, timeout_s=config.database_timeout_s, for_jobs=for_jobs)
        self.record = Record(config.state)
        self.database.on_revoking = self.record.note
        self.vault = Vault(config.vault_file)
        self.broker = Broker(config)

    def prepare(self) -> None:
        """Make whatever a first start lacks, and check the rest."""
        self.make_state_folder()
        # Other processes may still be using an external database, so its upgrade is deliberate.
        migrate(self.database, only_if_empty=self.database.is_postgresql)
        with self.database.write() as db:
            self.vault.prepare(db)

    def make_state_folder(self) -> None:
        self.config.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.database.is_postgresql:
            self.config.database_file.touch(mode=0o600)

    @contextmanager
    def read(self, tenant_id: str | None = None) -> Iterator[Scope]:
        with self.database.read() as db:
            yield Scope(db, tenant_id, self.vault, self.broker, self.config)

    @contextmanager
    def write(self, tenant_id: str | None = None) -> Iterator[Scope]:
        with self.database.write() as db:
            yield Scope(db, tenant_id, self.vault, self.broker, self.config)
