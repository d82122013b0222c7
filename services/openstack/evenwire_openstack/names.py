"""Names that one plugin writes and another reads."""

SERVICE_HINT = "evenwire_service"
"""The scheduler hint that names a shaped server's service."""

SERVICE_ATTRIBUTE = "evenwire_service_id"
"""The attribute that ties a port to a service."""

VIF_TYPE = "evenwire"
"""How a tied port is bound. No other compute driver knows it, so none can plug it."""

DRIVER_STAT = "evenwire_driver"
"""In a compute node's stats if it runs Evenwire's driver."""
