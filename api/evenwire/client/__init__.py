"""A typed client for the REST API.

with Client("https://control.example.com", token) as client:
    job = client.clusterings.create(corpus_id, min_size=8)
    clustering = client.clusterings.get(client.jobs.wait(job).resource_id)

Lists are iterators that fetch pages as they go. Failures are those of `evenwire.errors`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

from evenwire.client.access import AuditEntry, Identity, Quotas, Tenants, Tokens
from evenwire.client.analyses import Audits, Comparisons, Plans, Profiles
from evenwire.client.billing import Months, Usage
from evenwire.client.corpora import Clusterings, Corpora, ScheduleSets
from evenwire.client.fleet import Hosts, MitigationDomains, Replicas
from evenwire.client.images import Image, ImageGrants
from evenwire.client.jobs import Jobs
from evenwire.client.openstack import Projects, Reservations
from evenwire.client.services import Instances, Keys, Services
from evenwire.client.transport import Transport

__all__ = ["Client"]


class Client:
    def __init__(
        self,
        url: str,
        token: str,
        *,
        tenant_id: str | None = None,
        ca_file: Path | None = None,
        retry_s: float = 30.0,
    ) -> None:
        """An operator gives `tenant_id` to act for that tenant. `ca_file` names a private CA.

        Once the API has answered, a request outlasts an outage or a rate limit of up to
        `retry_s` seconds, and takes effect once.
        """
        self._api = api = Transport(url, token, tenant_id, ca_file, retry_s)
        self.tenants = Tenants(api)
        self.tokens = Tokens(api)
        self.corpora = Corpora(api)
        self.clusterings = Clusterings(api)
        self.schedule_sets = ScheduleSets(api)
        self.plans = Plans(api)
        self.comparisons = Comparisons(api)
        self.profiles = Profiles(api)
        self.audits = Audits(api)
        self.jobs = Jobs(api)
        self.services = Services(api)
        self.keys = Keys(api)
        self.instances = Instances(api)
        self.image_grants = ImageGrants(api)
        self.usage = Usage(api)
        self.months = Months(api)
        self.hosts = Hosts(api)
        self.mitigation_domains = MitigationDomains(api)
        self.replicas = Replicas(api)
        self.reservations = Reservations(api)
        self.projects = Projects(api)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._api.http.close()

    def act_for(self, tenant_id: str) -> None:
        """As an operator, make every later request for this tenant."""
        self._api.act_for(tenant_id)

    def identity(self) -> Identity:
        return self._api.get(Identity, "identity")

    def quotas(self) -> Quotas:
        return self._api.get(Quotas, "quotas")

    def images(self) -> Iterator[Image]:
        """What hosts offer, and the tenant may run."""
        return self._api.pages(Image, "images")

    def audit_log(self) -> Iterator[AuditEntry]:
        return self._api.pages(AuditEntry, "audit-log")
