"""Asking for a publish. Those of one service queue, and run in the order that they were asked."""

from evenwire_control.content.content import require
from evenwire_control.content.models import Corpus
from evenwire_control.core.errors import Code, ControlError, not_found
from evenwire_control.core.scope import Scope
from evenwire_control.deploys import deploys
from evenwire_control.deploys.choices import Choices
from evenwire_control.deploys.specs import DeployOptions, DeploySpec
from evenwire_control.jobs import jobs
from evenwire_control.jobs.jobs import Kind
from evenwire_control.jobs.models import Job
from evenwire_control.placement import sites
from evenwire_control.releases.models import Release
from evenwire_control.releases.specs import ReleaseSpec
from evenwire_control.services.models import Service
from evenwire_control.store import holds


def submit(scope: Scope, spec: ReleaseSpec) -> Job:
    tenant = scope.tenant(lock=True)
    service = Choices.service_of(scope, spec)
    sites.check_publishable(scope, service)
    require(scope, Corpus, spec.corpus_id)
    if spec.rollback:
        # With the release named now, two overlapping rollbacks do not undo each other.
        earlier = {"rollback": False, "release_id": _previous(scope, service).id}
        spec = spec.model_copy(update=earlier)
    if spec.release_id and scope.get(Release, spec.release_id).service_id != service.id:
        raise not_found(f"release of service {service.name} with the ID", spec.release_id)
    # Storage is checked only when a step stores something, so a full quota stops no rollback.
    job = jobs.submit(scope, Kind.PUBLISH, spec, stores=False, lane=service.id)
    if content := spec.manifest or spec.archive:
        holds.hold(scope, tenant.id, job.id, content, manifest=spec.archive is None)
    return job


def submit_deploy(scope: Scope, spec: DeploySpec) -> Job:
    """Deploy as usual, unless the service is published. Its schedules then come with a release."""
    service = scope.get(Service, spec.service_id)
    if sites.release_of(scope, service) is None:
        return deploys.submit(scope, spec)
    if spec.corpus_id or spec.clustering_id or spec.retime:
        raise ControlError(
            Code.CONFLICT,
            f"Service {service.name} is published, so its schedules follow its files and need no "
            "timing. To change the content, use `evenwire publish`.",
        )
    shared = spec.model_dump(include={*DeployOptions.model_fields, "rollback"})
    return submit(scope, ReleaseSpec.model_validate(shared))


def _previous(scope: Scope, service: Service) -> Release:
    set_id = service.previous_schedule_set_id
    release = scope.db.scalar(scope.select(Release, schedule_set_id=set_id)) if set_id else None
    if release is None:
        raise ControlError(Code.CONFLICT, f"Service {service.name} has no previous release.")
    return release
