"""The names and origins that each service has at the gateways."""

import re

from evenwire_control.core.config import Config
from evenwire_control.services.models import Service

_READABLE_CHARACTERS = 40
_RANDOM_DIGITS = 12


def label_of(service_id: str, service_name: str) -> str:
    """Join the service's name to the random end of its ID.

    Browsers keep an origin's worker and cookies after its service has gone, so no later service
    may get the same label, whatever it is called.
    """
    readable = "-".join(re.findall("[a-z0-9]+", service_name.lower()))
    return f"{readable[:_READABLE_CHARACTERS].rstrip('-')}-{service_id[-_RANDOM_DIGITS:]}"


def url_of(config: Config, service_id: str, service_name: str) -> str | None:
    if config.gateway_url is None:
        return None
    return config.gateway_url.replace("://", f"://{label_of(service_id, service_name)}.")


def origins_of(config: Config, service: Service) -> list[str]:
    """Return where browsers read a public service. Its own names share the gateways' port."""
    url = url_of(config, service.id, service.name)
    if url is None or not service.public:
        return []
    scheme, _, *port = url.split(":")
    return [url, *(":".join([scheme, f"//{name}", *port]) for name in service.domains)]
