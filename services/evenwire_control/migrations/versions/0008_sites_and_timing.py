"""Sites, and the timing that deploys measure."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

# Each kind of column: its type, and what existing rows get. None makes it nullable.
_TEXT, _NUMBER, _RATIO = (sa.Text(), None), (sa.BigInteger(), None), (sa.Double[float](), None)
_COUNT, _LIST = (sa.BigInteger(), "0"), (sa.JSON(), "[]")
_NO, _YES = (sa.Boolean(), sa.false()), (sa.Boolean(), sa.true())

_COLUMNS = (
    ("corpora", _YES, "pages"),
    ("corpora", _TEXT, "site"),
    ("corpora", _COUNT, "page_count download_count"),
    ("corpora", _LIST, "query_keys own_origins foreign_origins"),
    ("clusterings", _NO, "afresh"),
    ("clusterings", _TEXT, "site"),
    ("clusterings", _COUNT, "shell_resources shell_bytes"),
    ("clusterings", _NUMBER, "exposed_pages"),
    ("clusterings", _LIST, "notes"),
    ("schedule_sets", _NO, "deployed"),
    ("schedule_sets", _TEXT, "site retimed_from_id"),
    ("schedule_sets", _NUMBER, "view_bytes form_bytes wait_us visit_bytes chosen_header_bytes"),
    ("schedule_sets", _COUNT, "concurrency admits extra_header_bytes"),
    ("schedule_sets", _RATIO, "visit_cost chosen_growth"),
    ("schedule_sets", _LIST, "allowed_origins own_origins"),
    ("deploys", _NO, "afresh"),
    ("deploys", _TEXT, "site"),
    ("deploys", _COUNT, "page_count download_count shell_resources shell_bytes admits"),
    ("deploys", _NUMBER, "exposed_pages wait_us visit_bytes"),
    ("deploys", _RATIO, "visit_cost"),
    ("deploys", _LIST, "allowed_origins blocked_origins"),
    ("services", (sa.DateTime(timezone=True), None), "retime_at"),
    ("services", _TEXT, "timing_job_id"),
)


def upgrade() -> None:
    for table, (kind, default), names in _COLUMNS:
        for name in names.split():
            column = sa.Column(name, kind, nullable=default is None, server_default=default)
            op.add_column(table, column)
    op.create_index("ix_services_retime_at", "services", ["retime_at"])
    op.execute("UPDATE schedule_sets SET chosen_growth = growth WHERE growth <> 0.03")
    op.execute(
        "UPDATE schedule_sets SET chosen_header_bytes = header_bytes WHERE header_bytes <> 2048"
    )
