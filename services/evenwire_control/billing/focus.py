"""Charges in the columns of FOCUS 1.2, the FinOps Foundation's format for bills."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import select

from evenwire_control.billing import charges, grouping, items
from evenwire_control.billing.charges import Line
from evenwire_control.billing.grouping import Key, Period, UsageQuery
from evenwire_control.billing.items import ITEMS
from evenwire_control.billing.models import PriceList
from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope

_SERVICES = {
    "wire": ("Networking", "Shaped traffic"),
    "instance": ("Compute", "Instances"),
    "storage": ("Storage", "Storage"),
    "defence": ("Security", "Timing defences"),
}


class Row(NamedTuple):
    BilledCost: str
    BillingAccountId: str
    BillingAccountName: str
    BillingCurrency: str
    BillingPeriodEnd: str
    BillingPeriodStart: str
    ChargeCategory: str
    ChargeClass: str | None
    ChargeDescription: str
    ChargeFrequency: str
    ChargePeriodEnd: str
    ChargePeriodStart: str
    ConsumedQuantity: str
    ConsumedUnit: str
    ContractedCost: str
    ContractedUnitPrice: str
    EffectiveCost: str
    InvoiceIssuerName: str
    ListCost: str
    ListUnitPrice: str
    PricingCategory: str
    PricingQuantity: str
    PricingUnit: str
    ProviderName: str
    PublisherName: str
    ResourceId: str | None
    ResourceName: str | None
    ResourceType: str | None
    ServiceCategory: str
    ServiceName: str
    SkuId: str
    SkuPriceId: str


def check_priced(scope: Scope) -> None:
    if not scope.exists(select(PriceList)):
        raise ControlError(
            Code.CONFLICT,
            "A FOCUS export lists charges, and there are no prices. An operator sets them with "
            "`evenwire prices set`.",
        )


def page(
    scope: Scope, query: UsageQuery, after: Key | None, limit: int
) -> tuple[list[Row], Key | None]:
    """Return the rows for `limit` rows of a usage report, and where the next page starts."""
    charged = charges.page(scope, query, after, limit)
    names = grouping.names(scope, charged)
    rows = [_row(key, query.period, line, names) for key in charged for line in charged[key]]
    return rows, max(charged) if len(charged) >= limit else None


def _row(key: Key, period: Period, line: Line, names: dict[str, str]) -> Row:
    item, issuer = ITEMS[line.item], line.price_list.issuer
    cost, quantity = items.written(line.cost), items.written(items.in_units(line.quantity))
    month = clock.month_of(key.period_start)
    start, end = _charge_period(key, period)
    category, service = _SERVICES[item.family]
    return Row(
        BilledCost=cost,
        BillingAccountId=key.tenant_id,
        BillingAccountName=names[key.tenant_id],
        BillingCurrency=line.price_list.currency,
        BillingPeriodEnd=_stamp(clock.month_after(month)),
        BillingPeriodStart=_stamp(month),
        ChargeCategory="Usage",
        ChargeClass="Correction" if key.corrects else None,
        ChargeDescription=item.description,
        ChargeFrequency="Usage-Based",
        ChargePeriodEnd=_stamp(end),
        ChargePeriodStart=_stamp(start),
        ConsumedQuantity=quantity,
        ConsumedUnit=item.unit,
        ContractedCost=cost,
        ContractedUnitPrice=line.price,
        EffectiveCost=cost,
        InvoiceIssuerName=issuer,
        ListCost=cost,
        ListUnitPrice=line.price,
        PricingCategory="Standard",
        PricingQuantity=quantity,
        PricingUnit=item.unit,
        ProviderName=issuer,
        PublisherName=issuer,
        ResourceId=key.service_id or None,
        ResourceName=names.get(key.service_id),
        ResourceType="Service" if key.service_id else None,
        ServiceCategory=category,
        ServiceName=service,
        SkuId=line.item,
        SkuPriceId=f"{line.price_list.id}.{line.item}",
    )


def _charge_period(key: Key, period: Period) -> tuple[datetime, datetime]:
    """A correction's period is the closed month in which the usage ran."""
    start = key.period_start
    if key.corrects:
        start, period = datetime.strptime(key.corrects, "%Y-%m").replace(tzinfo=UTC), "month"
    if period == "month":
        return start, clock.month_after(start)
    return start, start + (clock.HOUR if period == "hour" else timedelta(days=1))


def _stamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"
