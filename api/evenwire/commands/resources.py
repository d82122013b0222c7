"""The verbs that work alike for every kind of resource: list, show and delete."""

from collections.abc import Callable
from typing import Any, Unpack

from evenwire.client.models import Job
from evenwire.commands.arguments import Id, Ref
from evenwire.commands.session import Session
from evenwire.commands.verbs import Group


class Resources(Group):
    """A group of verbs for the part of the client that has the same name.

    `target` is the argument that names one resource. If it is `Ref`, a name will do for an ID.
    """

    def __init__(self, name: str, summary: str, target: object = Id) -> None:
        super().__init__(name, summary)
        self._part = name.replace("-", "_")
        self._target = target

    def add_list(self, summary: str, columns: str, filters: type | None = None) -> None:
        def list_all(session: Session, **fields: Any) -> None:
            session.show_all(self._api(session).list(**fields), columns)

        list_all.__annotations__["fields"] = filters and Unpack[filters]
        self._add("list", summary, list_all)

    def add_show(self, summary: str) -> None:
        self._add("show", summary, self._for_target(self.show))

    def add_delete(self, summary: str) -> None:
        self._add("delete", summary, self._for_target(self._delete))

    def show(self, session: Session, target: str) -> None:
        api = self._api(session)
        session.show(api.find(target) if self._target is Ref else api.get(target))

    def show_job(self, session: Session, job: Job) -> None:
        """Show the job or, with --wait, what it makes."""
        if session.wait:
            self.show(session, session.finish(job).resource_id)
        else:
            session.show(job)

    def _delete(self, session: Session, target: str) -> None:
        api = self._api(session)
        resource_id = api.find(target).id if self._target is Ref else target
        api.delete(resource_id)
        session.deleted(resource_id)

    def _api(self, session: Session) -> Any:
        return getattr(session.client, self._part)

    def _for_target(self, action: Callable[[Session, str], None]) -> Callable[..., None]:
        def verb(session: Session, target: str) -> None:
            action(session, target)

        verb.__annotations__["target"] = self._target
        return verb

    def _add(self, name: str, summary: str, verb: Callable[..., None]) -> None:
        verb.__doc__ = summary
        self.verb(name)(verb)
