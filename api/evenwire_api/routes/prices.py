"""Price lists and estimates."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from evenwire_api.web.call import Allow, Call, CloudCall, DeployCall
from evenwire_api.web.paging import Paging, list_rows
from evenwire_api.web.shapes import Page
from evenwire_control.access.tokens import Role
from evenwire_control.billing import estimates, prices
from evenwire_control.billing.answers import Estimate, PriceList
from evenwire_control.billing.specs import EstimateSpec, PriceChange

router = APIRouter(tags=["prices"])

_READERS = Allow(Role.OPERATOR, Role.TENANT, Role.DEPLOY, Role.BILLING)
PayerCall = Annotated[Call, Depends(_READERS)]


@router.post("/prices", status_code=201)
def set_prices(call: CloudCall, change: PriceChange) -> PriceList:
    """Start a new price list for all tenants. Usage that has been booked keeps its prices."""
    return call.change(PriceList, prices.change, change)


@router.get("/prices")
def list_prices(call: PayerCall, window: Paging) -> Page[PriceList]:
    """Past lists, the one in force, and any that are yet to start."""
    return list_rows(call, window, PriceList, lambda _scope: prices.EVERY_LIST)


@router.get("/prices/current")
def get_current_prices(call: PayerCall) -> PriceList:
    return call.read(PriceList, prices.current)


@router.get("/estimate")
def get_estimate(call: DeployCall, spec: Annotated[EstimateSpec, Query()]) -> Estimate:
    """Predict a month's bill."""
    return call.read(Estimate, estimates.estimate, spec)
