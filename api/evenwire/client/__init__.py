"""A typed client for the REST API.

with Client("https://control.example.com", token) as client:
    job = client.clusterings.create(corpus_id, min_size=8)
    clustering = client.clusterings.get(client.jobs.wait(job).resource_id)

Lists are iterators that fetch pages as they go. Failures are those of `evenwire.errors`.
"""

from pathlib import Path
from typing import Self

from evenwire.client import procedures, routes, uploads
from evenwire.client.transport import Transport

__all__ = ["Client"]


class Client(routes.Api):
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
        super().__init__(api := Transport(url, token, tenant_id, ca_file, retry_s))
        self.tenants: procedures.Tenants = procedures.Tenants(api)
        self.jobs: procedures.Jobs = procedures.Jobs(api)
        self.services: procedures.Services = procedures.Services(api)
        self.blobs: uploads.Blobs = uploads.Blobs(api)
        self.keys: procedures.Keys = procedures.Keys(api)
        self.instances: procedures.Instances = procedures.Instances(api)
        self.hosts: procedures.Hosts = procedures.Hosts(api)
        self.mitigation_domains: procedures.MitigationDomains = procedures.MitigationDomains(api)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._api.http.close()

    def act_for(self, tenant_id: str) -> None:
        """As an operator, make every later request for this tenant."""
        self._api.act_for(tenant_id)
