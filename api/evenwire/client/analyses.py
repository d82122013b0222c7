"""Plans, comparisons, profiles and audits. Each is made by a job."""

from collections.abc import Iterator
from typing import IO, Unpack

from evenwire.client.collection import Collection
from evenwire.client.findings import Audit, AuditTrace, Comparison, Plan, Profile
from evenwire.client.jobs import Job
from evenwire.client.transport import Fields, M, content_of
from evenwire.fields import (
    AuditCrawlFields,
    ComparisonFields,
    PlanFields,
    ProfileCrawlFields,
    ProfileFields,
    SeedField,
)


class Analyses(Collection[M]):
    def list(self) -> Iterator[M]:
        return self._list()

    def _crawl(self, service_id: str, fields: Fields, own: frozenset[str]) -> Job:
        """The fields that are not the analysis's `own` are the crawl's."""
        crawl = {name: value for name, value in fields.items() if name not in own}
        body = {name: value for name, value in fields.items() if name in own}
        return self._api.post(
            Job, self._path, {"crawl": {"service_id": service_id, **crawl}, **body}
        )

    def _upload(self, set_id: str, file: IO[bytes], fields: Fields) -> Job:
        content = content_of(file, None)
        return self._api.upload(Job, self._at("upload"), content, schedule_set_id=set_id, **fields)


class Plans(Analyses[Plan]):
    _path = "plans"
    _model = Plan

    def create(self, corpus_id: str, **fields: Unpack[PlanFields]) -> Job:
        """Find what each `min_size` costs."""
        return self._api.post(Job, self._path, {"corpus_id": corpus_id, **fields})


class Comparisons(Analyses[Comparison]):
    _path = "comparisons"
    _model = Comparison

    def create(self, corpus_id: str, min_size: int, **fields: Unpack[ComparisonFields]) -> Job:
        """Pad a corpus by Evenwire's method and by others."""
        body = {"corpus_id": corpus_id, "min_size": min_size, **fields}
        return self._api.post(Job, self._path, body)


class Profiles(Analyses[Profile]):
    _path = "profiles"
    _model = Profile

    def create(self, service_id: str, **fields: Unpack[ProfileCrawlFields]) -> Job:
        """Have a service's host crawl its guest, and make a tighter set from the active one."""
        return self._crawl(service_id, fields, ProfileFields.__optional_keys__)

    def upload(self, set_id: str, traces: IO[bytes], **fields: Unpack[ProfileFields]) -> Job:
        """Make a tighter set from a seekable file of traces."""
        return self._upload(set_id, traces, fields)


class Audits(Analyses[Audit]):
    _path = "audits"
    _model = Audit

    def create(self, service_id: str, **fields: Unpack[AuditCrawlFields]) -> Job:
        """Have a service's host crawl its guest, and attack the traces."""
        return self._crawl(service_id, fields, SeedField.__optional_keys__)

    def upload(self, set_id: str, recordings: IO[bytes], **fields: Unpack[SeedField]) -> Job:
        """Attack a seekable file of recordings of the wire."""
        return self._upload(set_id, recordings, fields)

    def traces(self, audit_id: str) -> Iterator[AuditTrace]:
        """A sample of the fetches that each attack saw."""
        return self._api.pages(AuditTrace, self._at(audit_id, "traces"))

    def download_plot(self, audit_id: str, file: IO[bytes]) -> None:
        self._api.download(self._at(audit_id, "plot.svg"), file)
