"""The root from which neutron-db-manage's two branches grow."""

revision = "b93a07c41e58"
down_revision = None


def upgrade() -> None:
    pass
