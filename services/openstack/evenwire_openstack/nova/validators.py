"""Makes Nova's API refuse an unknown key or a bad value among Evenwire's extra specs."""

from nova.api.validation.extra_specs.base import ExtraSpecValidator

from evenwire_openstack.nova.shape import EXTRA_SPECS, PREFIX


def register() -> list[ExtraSpecValidator]:
    return [
        ExtraSpecValidator(
            name=PREFIX + name,
            description=spec.description,
            value={"type": str, "enum": list(spec.values)},
        )
        for name, spec in EXTRA_SPECS.items()
    ]
