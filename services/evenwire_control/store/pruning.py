"""Forgetting the files that nothing holds.

Three things keep this from racing with a publish. A file that was lately uploaded or asked about is
spared. A job holds its manifest before it checks the files. And files are dropped only under the
account's lock, after a last look for holds that the marking has not seen.
"""

import logging
from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import delete, or_, select

from evenwire_control.core import chunks, clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope
from evenwire_control.jobs.models import Job
from evenwire_control.store import accounts, compaction, listing, packs, reading
from evenwire_control.store.models import Account, Blob, Hold, Pack
from evenwire_control.store.specs import BATCH_FILES
from evenwire_control.tenants.models import Tenant

# When the quota is short, an unused file is spared for only this part of the grace: an hour a day.
_SHORT_GRACE = 1 / 24

log = logging.getLogger(__name__)


class _Marks:
    """The files that a tenant's holds cover. Two that share 64 bits of hash are both kept."""

    def __init__(self, plane: ControlPlane, tenant_id: str) -> None:
        self._plane, self._tenant_id = plane, tenant_id
        self._seen: set[tuple[str, bool]] = set()
        self._marked: set[int] = set()

    def __contains__(self, sha256: str) -> bool:
        return int(sha256[:16], 16) in self._marked

    def unseen(self, scope: Scope) -> set[tuple[str, bool]]:
        query = select(Hold.sha256, Hold.manifest).filter_by(tenant_id=self._tenant_id)
        return {(sha256, manifest) for sha256, manifest in scope.db.execute(query)} - self._seen

    def catch_up(self) -> None:
        with self._plane.read() as scope:
            holds = self.unseen(scope)
        for sha256, is_manifest in holds:
            self._marked.add(int(sha256[:16], 16))
            if is_manifest:
                self._marked.update(int(each[:16], 16) for each in self._listed(sha256))
        self._seen |= holds

    def _listed(self, manifest: str) -> Iterator[str]:
        try:
            with reading.open_blob(self._plane, self._tenant_id, manifest) as lines:
                yield from (file.sha256 for file in listing.parse(lines))
        except ControlError as error:
            # A job may hold a bad manifest until it refuses it. If the store fails, nothing goes.
            if error.code not in (Code.INVALID, Code.TOO_LARGE, Code.NOT_FOUND):
                raise


def catch_up(plane: ControlPlane) -> None:
    """The sweep's chore."""
    due = or_(Account.prune_after <= clock.now(), Tenant.deleted_at.is_not(None))
    query = select(Account.tenant_id, Tenant.deleted_at).join(Tenant).where(due)
    with plane.database.read() as db:
        tenants = db.execute(query.order_by(Account.prune_after)).all()
    for tenant_id, deleted_at in tenants:
        try:
            (_close_account if deleted_at else _tidy)(plane, tenant_id)
        except ControlError as error:
            log.warning("Could not prune the files of %s. %s", tenant_id, error.detail)
    try:
        packs.erase_due(plane)
    except ControlError as error:
        log.warning("Could not erase pruned files. %s", error.detail)


def make_room(plane: ControlPlane, tenant_id: str, more_bytes: int) -> None:
    """Check the quota, and before refusing, drop unused files sooner than usual."""
    try:
        _check_room(plane, tenant_id, more_bytes)
    except ControlError as error:
        if error.code is not Code.QUOTA_EXCEEDED:
            raise
        purge(plane, tenant_id, clock.now() - accounts.grace(plane.config) * _SHORT_GRACE)
        _check_room(plane, tenant_id, more_bytes)


def purge(plane: ControlPlane, tenant_id: str, wanted_before: datetime) -> None:
    """Drop unused files now, and have the next sweep erase their bytes from the store."""
    _drop_unused(plane, tenant_id, wanted_before)
    with plane.write() as scope:
        account = accounts.lock(scope, tenant_id)
        account.prune_after = account.purge_asked_at = clock.now()


def _check_room(plane: ControlPlane, tenant_id: str, more_bytes: int) -> None:
    with plane.read(tenant_id) as scope:
        chunks.check_storage(scope, scope.tenant(), more_bytes)


def _tidy(plane: ControlPlane, tenant_id: str) -> None:
    grace, slack = accounts.grace(plane.config), accounts.slack(plane.config)
    with plane.write() as scope:
        account = accounts.lock(scope, tenant_id)
        # If this attempt fails, the next is soon. A release meanwhile leaves this time as it is.
        retry_at = account.prune_after = clock.now() + slack
        asked_at, holds = account.purge_asked_at, _owners(scope, tenant_id)
    oldest_spared = _drop_unused(plane, tenant_id, clock.now() - grace)
    compaction.compact(plane, tenant_id, thorough=asked_at is not None)
    with plane.write() as scope:
        account = accounts.lock(scope, tenant_id)
        if asked_at:
            packs.hurry(scope, tenant_id)
        if account.purge_asked_at == asked_at:
            account.purge_asked_at = None
        if account.prune_after == retry_at and holds <= _owners(scope, tenant_id):
            account.prune_after = max(retry_at, (oldest_spared or clock.now()) + grace)


def _owners(scope: Scope, tenant_id: str) -> set[str]:
    return set(scope.db.scalars(select(Hold.owner_id).filter_by(tenant_id=tenant_id)))


def _drop_unused(plane: ControlPlane, tenant_id: str, wanted_before: datetime) -> datetime | None:
    """Return when the oldest of the unused files that remain was last wanted."""
    ended = select(Job.id).where(Job.id == Hold.owner_id, Job.finished_at.is_not(None))
    with plane.write() as scope:
        scope.db.connection().execute(
            delete(Hold).where(Hold.tenant_id == tenant_id, ended.exists())
        )
    marks, oldest = _Marks(plane, tenant_id), None
    marks.catch_up()
    for page in _pages(plane, tenant_id):
        unused = [(sha256, wanted_at) for sha256, wanted_at in page if sha256 not in marks]
        spared = [wanted_at for _, wanted_at in unused if wanted_at >= wanted_before]
        oldest = min([*spared, oldest] if oldest else spared, default=None)
        if due := [sha256 for sha256, wanted_at in unused if wanted_at < wanted_before]:
            while not _drop(plane, tenant_id, marks, due, wanted_before):
                marks.catch_up()
    return oldest


def _pages(plane: ControlPlane, tenant_id: str) -> Iterator[list[tuple[str, datetime]]]:
    query = select(Blob.sha256, Blob.wanted_at).filter_by(tenant_id=tenant_id)
    after = ""
    while True:
        with plane.database.read() as db:
            following = query.where(Blob.sha256 > after).order_by(Blob.sha256).limit(BATCH_FILES)
            page = [(sha256, wanted_at) for sha256, wanted_at in db.execute(following)]
        if not page:
            return
        yield page
        after = page[-1][0]


def _drop(
    plane: ControlPlane, tenant_id: str, marks: _Marks, due: list[str], wanted_before: datetime
) -> bool:
    """Drop what is still unmarked and unwanted, or return False if the marks are out of date."""
    with plane.write() as scope:
        account = accounts.lock(scope, tenant_id)
        if marks.unseen(scope):
            return False
        unused = Blob.sha256.in_([sha256 for sha256 in due if sha256 not in marks])
        accounts.drop(scope, account, unused, Blob.wanted_at < wanted_before)
    return True


def _close_account(plane: ControlPlane, tenant_id: str) -> None:
    with plane.write() as scope:
        scope.db.take_time()
        accounts.lock(scope, tenant_id)
        packs.retire(scope, Pack.tenant_id == tenant_id)
        packs.hurry(scope, tenant_id)
        for model in (Hold, Blob, Account):
            scope.db.execute(delete(model).filter_by(tenant_id=tenant_id))
