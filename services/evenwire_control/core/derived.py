"""Class decorators that give a model the fields of a spec, so that a field is written only once."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.fields import FieldInfo

from evenwire_control.core.fields import SOURCELESS

Model = TypeVar("Model", bound=BaseModel)


def repeats(spec: type[BaseModel]) -> Callable[[type[Model]], type[Model]]:
    """For an answer: each field of `spec`, with its default and its description.

    The bounds are left behind, so that a stored value can still be read after they are narrowed.
    """
    plain = get_type_hints(spec)
    required_first = sorted(spec.model_fields.items(), key=lambda each: not each[1].is_required())
    fields = {
        name: (plain[name], Field(field.default, description=field.description))
        for name, field in required_first
    }
    # An answer always has every field. Its defaults serve a client whose server is older.
    config = ConfigDict(json_schema_serialization_defaults_required=True)
    return lambda model: _extended(model, fields, config)


def changes(spec: type[BaseModel]) -> Callable[[type[Model]], type[Model]]:
    """For an update: each field of `spec`, with its bounds, but optional and with no default."""
    fields = {
        name: (_bounded(field) | None, Field(None, description=field.description))
        for name, field in spec.model_fields.items()
    }
    return lambda model: _extended(model, fields, ConfigDict())


def _bounded(field: FieldInfo) -> Any:
    marks = Field(json_schema_extra=field.json_schema_extra)
    return Annotated[field.annotation, *field.metadata, marks]


def _extended(model: type[Model], fields: dict[str, Any], config: ConfigDict) -> type[Model]:
    """Add fields after those that `model` inherits. One that it declares itself replaces them."""
    added: type[Any] = create_model(
        "Added", __base__=model.__bases__, __config__=SOURCELESS, **fields
    )
    return create_model(
        model.__name__,
        __base__=(model, added),
        __config__=config | model.model_config,
        __doc__=model.__doc__,
        __module__=model.__module__,
    )
