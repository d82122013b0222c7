"""The tables of mitigation domains."""

from sqlalchemy import ColumnElement, true
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core.models import Resource
from evenwire_control.defences import kinds


class MitigationDomain(Resource):
    __tablename__ = "mitigation_domains"
    noun = "mitigation domain"

    name: Mapped[str] = mapped_column(unique=True)
    interval_us: Mapped[int]
    instructions_per_second: Mapped[int]

    @classmethod
    def visible_to(cls, tenant_id: str) -> ColumnElement[bool]:
        """Every tenant chooses among the same domains."""
        return true()

    @property
    def enforced_instructions_per_second(self) -> int:
        return kinds.enforced_speed(self.instructions_per_second)

    @property
    def leak_bound_bits_per_second(self) -> float:
        return kinds.leak_bound(self.interval_us)
