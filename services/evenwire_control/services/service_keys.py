"""The key by which a service proves itself, so that a client config's holder cannot pose as it.

It is made with the first config that names it, or when the service first becomes public, and never
changes. So a backup that holds a client key also holds the service key that its config names.
"""

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from evenwire_control.core.scope import Scope
from evenwire_control.fleet import generations
from evenwire_control.fleet.protocol import SERVICE_KEYS, ServiceKeyPair
from evenwire_control.services.models import Service, ServiceKey


def for_new_configs(scope: Scope, service: Service) -> str | None:
    """Return the public key of a service that the caller has locked, and make it if need be.

    Return None while an older host runs the service. Only an older gpace can reach that host, and
    it refuses a config that names a service key.
    """
    hosts = [replica.host for replica in scope.db.scalars(generations.running(service.id))]
    if any(SERVICE_KEYS not in host.facts.get("capabilities", []) for host in hosts):
        return None
    return ensure(scope, service).public


def ensure(scope: Scope, service: Service) -> ServiceKey:
    return scope.db.get(ServiceKey, service.id) or _create(scope, service)


def for_host(scope: Scope, service: Service) -> ServiceKeyPair | None:
    """The caller must have checked that the host runs the service."""
    key = scope.db.get(ServiceKey, service.id)
    if key is None:
        return None
    return ServiceKeyPair(public=key.public, private=scope.vault.unseal(key).hex())


def _create(scope: Scope, service: Service) -> ServiceKey:
    private = X25519PrivateKey.generate()
    key = ServiceKey(id=service.id, public=private.public_key().public_bytes_raw().hex())
    scope.vault.seal(key, private.private_bytes_raw(), scope.vault.active(scope.db))
    generations.tell_gateways(scope)
    return scope.add(key)
