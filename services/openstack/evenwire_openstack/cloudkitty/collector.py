"""Gives CloudKitty the columns of /v1/usage as metrics.

If the control plane does not answer, or a host still owes usage, the error reaches CloudKitty,
which asks for the same period again later. Any answer would be stored as all that there was.
"""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

from cloudkitty import utils
from cloudkitty.collector import BaseCollector, InvalidConfiguration
from cloudkitty.dataframe import DataPoint
from oslo_config import cfg

from evenwire_openstack.control import ControlPlane, Json

# Payload and padding are left out: they are held back, so an hour's figures change long after it.
COLUMNS = (
    "exchanges",
    *(f"{kind}_bytes_{way}" for kind in ("wire", "resent", "protocol") for way in ("out", "in")),
    "gated_ms",
    "replica_ms",
    "blurred_ms",
    "min_run_ms",
)
LABELS = ("tenant_id", "service_id", "service_name", "corrects")


class EvenwireCollector(BaseCollector):  # type: ignore[misc]
    collector_name = "evenwire"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if self.period % 3600:
            raise InvalidConfiguration("Evenwire needs a [collect] period of whole hours.")
        self._control = ControlPlane(cfg.CONF)

    @staticmethod
    def check_configuration(conf: Json) -> Json:
        metrics: Json = BaseCollector.check_configuration(conf)
        labels = (cfg.CONF.collect.scope_key, *LABELS)
        for name, metric in metrics.items():
            _require(_column(name), COLUMNS, "metric")
            for label in metric["groupby"] + metric["metadata"]:
                _require(label, labels, "label")
        return metrics

    @classmethod
    def get_metadata(cls, resource_name: str, conf: Json) -> Json:
        metric = conf["metrics"][resource_name]
        return {"unit": metric["unit"], "metadata": metric.get("metadata", [])}

    def fetch_all(
        self,
        metric_name: str,
        start: datetime,
        end: datetime,
        project_id: str,
        q_filter: Json | None = None,
    ) -> list[DataPoint]:
        metric = self.conf[metric_name]
        column, labels = _column(metric_name), metric["groupby"] + metric["metadata"]
        totals: Counter[tuple[str, ...]] = Counter()
        for row in self._control.usage(project_id, _hour(start), _hour(end)):
            row[cfg.CONF.collect.scope_key] = project_id
            # A control plane with no timing defences has no columns for them.
            totals[tuple(row[label] or "" for label in labels)] += row.get(column, 0)
        return [
            self._point(metric, dict(zip(labels, values, strict=True)), total, start)
            for values, total in totals.items()
        ]

    def _point(self, metric: Json, labels: Json, total: int, start: datetime) -> DataPoint:
        quantity = utils.convert_unit(total, metric["factor"], metric["offset"])
        quantity = utils.mutate(quantity, metric["mutate"], metric.get("mutate_map"))
        groupby = {name: labels[name] for name in metric["groupby"]}
        metadata = {name: labels[name] for name in metric["metadata"]}
        return self._create_data_point(metric, quantity, 0, groupby, metadata, start)


def _column(metric_name: str) -> str:
    """CloudKitty appends a metric's alt_name to its name."""
    return metric_name.partition("@#")[0]


def _hour(time: datetime) -> datetime:
    """CloudKitty's periods follow its time zone, which may be half an hour off UTC's hours."""
    return time.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


def _require(name: str, known: tuple[str, ...], kind: str) -> None:
    if name not in known:
        raise InvalidConfiguration(
            f"Evenwire has no {kind} {name!r}. Use one of: {', '.join(known)}."
        )
