"""Adds the attribute that ties a port to a service. The class must be named after this file."""

from types import SimpleNamespace

from neutron_lib.api.extensions import APIExtensionDescriptor

from evenwire_openstack.names import SERVICE_ATTRIBUTE

ALIAS = "evenwire"

_ATTRIBUTE = {
    "allow_post": True,
    # Tying a port that is in use would leave its NIC in the guest.
    "allow_put": False,
    "default": None,
    "is_visible": True,
    "validate": {"type:regex_or_none": r"^[A-Za-z0-9_-]{1,64}\Z"},
}


class Evenwire(APIExtensionDescriptor):  # type: ignore[misc]
    api_definition = SimpleNamespace(
        ALIAS=ALIAS,
        NAME="Evenwire",
        DESCRIPTION="Ties a port to an Evenwire service, so that it carries no unshaped traffic.",
        UPDATED_TIMESTAMP="2026-12-26T00:00:00-00:00",
        RESOURCE_ATTRIBUTE_MAP={"ports": {SERVICE_ATTRIBUTE: _ATTRIBUTE}},
        SUB_RESOURCE_ATTRIBUTE_MAP={},
        REQUIRED_EXTENSIONS=["binding"],
        OPTIONAL_EXTENSIONS=[],
    )
