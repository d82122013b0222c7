"""The sweep that proves a tenant's own name by a TXT record, which names the service."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import dns.exception
import dns.resolver
from sqlalchemy import select

from evenwire_control.core import clock
from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope
from evenwire_control.gateways import domains
from evenwire_control.gateways.models import DomainClaim, Proof

_LOOKUPS_PER_SWEEP = 256
_LOOKUPS_AT_ONCE = 16
_LOOKUP_LIMIT_S = 5
_PAUSE_PER_AGE = 0.1
_LONGEST_PAUSE = timedelta(hours=1)


def txt_name(name: str) -> str:
    return f"_evenwire.{name}"


def txt_value(service_id: str) -> str:
    return f"evenwire-service={service_id}"


def catch_up(plane: ControlPlane) -> None:
    due = select(DomainClaim.service_id, DomainClaim.name).order_by(DomainClaim.check_after)
    due = due.where(DomainClaim.check_after <= clock.now()).limit(_LOOKUPS_PER_SWEEP)
    with plane.read() as scope:
        claims = scope.db.execute(due).all()
    with ThreadPoolExecutor(_LOOKUPS_AT_ONCE) as threads:
        answers = threads.map(partial(_look_up, plane.config), [name for _, name in claims])
        for (service_id, name), values in zip(claims, answers, strict=True):
            with plane.write() as scope:
                _settle(scope, service_id, name, values)


def _look_up(config: Config, name: str) -> set[str] | None:
    """Return the values of the name's records, or None if DNS gives no answer either way."""
    try:
        records = _resolver(config).resolve(f"{txt_name(name)}.", "TXT", lifetime=_LOOKUP_LIMIT_S)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
        return set()
    except dns.exception.DNSException:
        return None
    return {b"".join(record.strings).decode(errors="replace") for record in records}


def _resolver(config: Config) -> dns.resolver.Resolver:
    resolver = dns.resolver.Resolver(configure=config.dns_resolver is None)
    if config.dns_resolver:
        address, _, port = config.dns_resolver.rpartition(":")
        resolver.port, resolver.nameservers = int(port), [address.strip("[]")]
    return resolver


def _settle(scope: Scope, service_id: str, name: str, values: set[str] | None) -> None:
    domains.lock(scope)
    claim = scope.db.get(DomainClaim, (service_id, name))
    if claim is None or claim.proof:
        return
    claim.error = _objection(scope, claim, values)
    if claim.error is None:
        domains.prove(scope, claim, Proof.DNS)
    else:
        pause = (clock.now() - claim.unproved_since) * _PAUSE_PER_AGE
        claim.check_after = clock.now() + min(pause, _LONGEST_PAUSE)


def _objection(scope: Scope, claim: DomainClaim, values: set[str] | None) -> str | None:
    record = txt_name(claim.name)
    if values is None:
        return f"The lookup of {record} failed. Check the domain's name servers."
    if txt_value(claim.service_id) not in values:
        return f"{record} has no TXT record with the value {txt_value(claim.service_id)}."
    holder = domains.holder_of(scope, claim.name)
    if holder and holder.proof == Proof.GRANT:
        return "Another tenant serves this name, by the operator's grant. Ask the operator."
    if holder and txt_value(holder.service_id) in values:
        return f"Another service has this name. Remove its TXT record from {record}."
    return None
