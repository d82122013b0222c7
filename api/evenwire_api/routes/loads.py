"""How much of each host is taken, for operators."""

import math

from fastapi import APIRouter

from evenwire_api.web.call import CloudCall
from evenwire_api.web.paging import Paging
from evenwire_api.web.shapes import Page
from evenwire_control.core.fields import Id
from evenwire_control.fleet.answers import HostLoad
from evenwire_control.placement import fitness

router = APIRouter(tags=["hosts"])


@router.get("/loads")
def list_loads(call: CloudCall, window: Paging, host_id: Id | None = None) -> Page[HostLoad]:
    """What placement counts against each host's capacity."""
    with call.reading() as scope:
        loads = fitness.loads(scope, host_id, window.cursor or "", window.limit + 1)
    items = [
        HostLoad(host_id=each, cpus=math.ceil(load.millicpus / 1000), **load._asdict())
        for each, load in loads.items()
    ]
    return window.page(items, lambda last: last.host_id)
