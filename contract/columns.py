"""The columns that store a model's fields, as mixins for the tables."""

from pydantic import BaseModel

from contract import python
from contract.schema import fields_of
from evenwire_control.content.answers import Clustering, Corpus, ScheduleSet
from evenwire_control.core.answers import Owned
from evenwire_control.deploys.answers import Deploy
from evenwire_control.fleet.protocol import Counters
from evenwire_control.placement.specs import InstanceSpec
from evenwire_control.services.specs import ServiceSettings

_STORED = (Corpus, Clustering, ScheduleSet, Deploy, ServiceSettings, InstanceSpec, Counters)
_SUMMARY = """\
A column for each field of the models that tables store. A new one needs a migration.

A table declares a column again to give it a key, an index or a default.
"""


def mixins() -> str:
    imports = "from datetime import datetime\n\nfrom sqlalchemy.orm import Mapped"
    return python.module(_SUMMARY, imports, (_mixin(model) for model in _STORED))


def _mixin(model: type[BaseModel]) -> str:
    columns = (
        f"{field.name}: Mapped[{python.annotation(field)}]"
        for field in fields_of(model.model_json_schema())
        if field.name not in Owned.model_fields
    )
    return python.block(f"class {model.__name__}Columns", "", columns)
