"""How much of each host is taken, for operators."""

from fastapi import APIRouter

from evenwire_api.call import CloudCall
from evenwire_api.paging import Paging
from evenwire_api.schemas.common import Page
from evenwire_api.schemas.hosts import HostLoad
from evenwire_control import fitness
from evenwire_control.fields import Id

router = APIRouter(tags=["hosts"])


@router.get("/loads")
def list_loads(call: CloudCall, window: Paging, host_id: Id | None = None) -> Page[HostLoad]:
    """What placement counts against each host's capacity."""
    with call.reading() as scope:
        loads = fitness.loads(scope, host_id, window.cursor or "", window.limit + 1)
    items = [HostLoad(host_id=each, **load._asdict()) for each, load in loads.items()]
    return window.page(items, lambda last: last.host_id)
