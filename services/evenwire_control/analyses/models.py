"""The tables of plans, comparisons, profiles and audits."""

from typing import Any

from sqlalchemy.orm import Mapped

from evenwire_control.core.models import Owned


class Analysis(Owned):
    """A job's findings, which are only ever read whole."""

    __abstract__ = True

    spec: Mapped[dict[str, Any]]
    result: Mapped[dict[str, Any]]


class Plan(Analysis):
    __tablename__ = "plans"
    noun = "plan"


class Comparison(Analysis):
    __tablename__ = "comparisons"
    noun = "comparison"


class Profile(Analysis):
    __tablename__ = "profiles"
    noun = "profile"


class Audit(Analysis):
    __tablename__ = "audits"
    noun = "audit"
