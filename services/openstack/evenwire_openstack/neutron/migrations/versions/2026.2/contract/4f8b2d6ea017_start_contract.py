"""Start the branch for changes that need Neutron stopped. There is none yet."""

revision = "4f8b2d6ea017"
down_revision = "b93a07c41e58"
branch_labels = ("contract",)


def upgrade() -> None:
    pass
