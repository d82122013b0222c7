"""A publish's job: read the files, take a deploy's steps, and switch content and schedules as one.

Nothing that a host or a reader can see changes before the commit that also ends the job. So a
publish that is killed at any point leaves the old release whole.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import cast

from evenwire_control.content import corpora
from evenwire_control.content.models import Clustering, Corpus, ScheduleSet
from evenwire_control.content.specs import CorpusSpec
from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.deploys import drafts, record, steps
from evenwire_control.deploys.choices import Choices
from evenwire_control.deploys.models import Deploy
from evenwire_control.jobs.attempt import Attempt, Product
from evenwire_control.placement import sites
from evenwire_control.releases import pruning
from evenwire_control.releases.choices import ReleaseChoices
from evenwire_control.releases.models import Release
from evenwire_control.releases.scanning import Scan
from evenwire_control.releases.specs import ReleaseSpec
from evenwire_control.services import services
from evenwire_control.services.models import Service
from evenwire_control.store import archives, holds, manifests, reading


@dataclass(frozen=True)
class _Content:
    manifest: str
    files: int
    total_bytes: int
    corpus_id: str
    notes: list[str] = field(default_factory=list)


def run(attempt: Attempt) -> Product:
    spec = ReleaseSpec.model_validate(attempt.job.spec)
    with drafts.discarded_on_failure(attempt):
        content = _content(attempt, spec)
        with attempt.reading() as scope:
            choices = ReleaseChoices(scope, spec, content.manifest, content.corpus_id)
        clustering = steps.cluster(attempt, choices)
        made = steps.schedule(attempt, choices, clustering)
        deploy = record.describe(attempt, choices, clustering, made, content.notes)
    return Product(deploy, effect=partial(_switch, spec, content, deploy))


def _content(attempt: Attempt, spec: ReleaseSpec) -> _Content:
    with attempt.reading() as scope:
        service = Choices.service_of(scope, spec)
        if not (spec.manifest or spec.archive):
            return _released(scope, service, spec.release_id)
    manifest, notes = (spec.manifest, []) if spec.manifest else _unpack(attempt, spec)
    attempt.stage("checking")
    files = manifests.check(attempt.plane, attempt.job.tenant_id, manifest)
    counts, scan = (len(files), sum(file.size for file in files)), Scan(attempt, spec, files)
    del files
    _check_total(attempt, counts[1])
    if spec.corpus_id:
        scan.check(corpora.load(attempt, spec.corpus_id))
        return _Content(manifest, *counts, spec.corpus_id)
    labelled = CorpusSpec(name=service.name, manifests=spec.manifests)
    row = drafts.make(
        attempt, "cor", lambda: corpora.package(attempt, labelled, scan.corpus(), manifest)
    )
    corpus = cast(Corpus, row)
    return _Content(manifest, *counts, corpus.id, [*notes, *corpus.notes])


def _check_total(attempt: Attempt, total_bytes: int) -> None:
    """The store counts a file once, but a host reserves room for each path that has it."""
    with attempt.reading() as scope:
        quota_mb = scope.tenant().quotas.storage_mb
    if total_bytes > quota_mb << 20:
        raise ControlError(
            Code.QUOTA_EXCEEDED,
            f"With every copy counted, the site's files have {total_bytes:,} bytes, over the quota "
            f"storage_mb of {quota_mb:,}. Leave some out, or ask the operator for more.",
        )


def _released(scope: Scope, service: Service, release_id: str | None) -> _Content:
    release = scope.get(Release, release_id) if release_id else sites.release_of(scope, service)
    if release is None:
        detail = f"Service {service.name} has no release to change. Give a manifest or an archive."
        raise ControlError(Code.CONFLICT, detail)
    clustering_id = scope.get(ScheduleSet, release.schedule_set_id).clustering_id
    corpus_id = scope.get(Clustering, clustering_id).corpus_id
    return _Content(release.manifest, release.files, release.total_bytes, corpus_id)


def _unpack(attempt: Attempt, spec: ReleaseSpec) -> tuple[str, list[str]]:
    plane, job = attempt.plane, attempt.job
    assert spec.archive
    with reading.open_blob(plane, job.tenant_id, spec.archive) as archive:
        progress = attempt.stage("unpacking")
        unpacked = archives.unpack(
            plane, job.tenant_id, archive, root=spec.root, include=spec.include, progress=progress
        )
    with attempt.writing() as scope:
        holds.hold(scope, job.tenant_id, job.id, unpacked.manifest, manifest=True)
    return unpacked.manifest, unpacked.notes


def _switch(spec: ReleaseSpec, content: _Content, deploy: Deploy, scope: Scope) -> None:
    """Change the service. This commits with the job's success, so it happens exactly once."""
    drafts.discard(scope, deploy.job_id, but=(deploy.clustering_id, deploy.schedule_set_id))
    if deploy.dry_run or deploy.schedule_set_id is None:
        return
    scope.tenant(lock=True)
    service = scope.get(Service, deploy.service_id, lock=True)
    _check_unchanged(scope, service, spec, deploy)
    deploy.release_id = _release(scope, deploy, content).id
    if deploy.changed:
        services.activate(scope, service.id, deploy.schedule_set_id, service.version)
    service.retime_at = service.timing_job_id = None
    sites.ensure(scope, service, spec.instances)
    pruning.prune(scope, service)


def _check_unchanged(scope: Scope, service: Service, spec: ReleaseSpec, deploy: Deploy) -> None:
    """Another change of settings does no harm, but a rollback that was made meanwhile must stay."""
    services.check_version(service, spec.version)
    sites.check_publishable(scope, service)
    if service.schedule_set_id != deploy.previous_schedule_set_id:
        raise ControlError(
            Code.STALE_VERSION,
            f"Service {service.name} was given other schedules while this publish ran, and keeps "
            "them. Publish again.",
        )


def _release(scope: Scope, deploy: Deploy, content: _Content) -> Release:
    if known := scope.db.scalar(scope.select(Release, schedule_set_id=deploy.schedule_set_id)):
        return known
    # A release that is being put back may have been deleted, with its set, since the job read it.
    scope.get(ScheduleSet, str(deploy.schedule_set_id))
    release = Release(
        id=clock.new_id("rel"),
        tenant_id=deploy.tenant_id,
        service_id=deploy.service_id,
        job_id=deploy.job_id,
        schedule_set_id=deploy.schedule_set_id,
        manifest=content.manifest,
        files=content.files,
        total_bytes=content.total_bytes,
    )
    holds.hold(scope, release.tenant_id, release.id, release.manifest, manifest=True)
    return scope.add(release)
