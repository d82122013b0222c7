"""Whether this host can serve published sites."""

from evenwire_host.core.errors import HostError
from evenwire_host.guests.sites.server import Server
from evenwire_host.preflight.findings import Finding, ok, warning


def check() -> Finding:
    try:
        Server().test()
    except (HostError, OSError) as error:
        return warning(
            "sites",
            f"This host takes no published sites, because it cannot run nginx confined. {error}",
            "Install nginx and bubblewrap 0.8 or later, and let the agent's user make user "
            "namespaces. Or set `sites = false`.",
        )
    return ok("sites", "nginx runs confined, so this host takes published sites.")
