"""The table that Evenwire adds to Neutron's database."""

import sqlalchemy as sa
from neutron.db.models_v2 import Port
from neutron_lib.db.model_base import BASEV2
from sqlalchemy import orm


class TiedPort(BASEV2):  # type: ignore[misc]
    __tablename__ = "evenwire_ports"

    port_id = sa.Column(
        sa.String(36), sa.ForeignKey("ports.id", ondelete="CASCADE"), primary_key=True
    )
    service_id = sa.Column(sa.String(64), nullable=False)
    port = orm.relationship(
        Port,
        load_on_pending=True,
        backref=orm.backref("evenwire", uselist=False, lazy="joined", cascade="delete"),
    )
