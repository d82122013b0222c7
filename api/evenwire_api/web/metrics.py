"""Prometheus metrics. Anyone may read them, so they name no tenant, service or host."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from evenwire_control.core.outages import DATABASE_DOWN
from evenwire_control.core.plane import ControlPlane
from evenwire_control.fleet import census
from evenwire_control.gateways import readers


class Metrics:
    def __init__(self, plane: ControlPlane) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter(
            "evenwire_requests", "API requests.", ["operation", "status"], registry=registry
        )
        self.latency = Histogram(
            "evenwire_request_seconds",
            "Time until the answer's headers.",
            ["operation"],
            registry=registry,
        )
        self.streams = Gauge(
            "evenwire_host_streams", "Hosts connected to this process.", registry=registry
        )
        self.pushes = Counter("evenwire_pushes", "Generations pushed.", registry=registry)
        ProcessCollector(registry=registry)
        registry.register(_CensusCollector(plane))


class _CensusCollector(Collector):
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane

    def collect(self) -> Iterator[Metric]:
        try:
            with self._plane.read() as scope:
                counts = [*census.take(scope), *readers.census(scope)]
        except DATABASE_DOWN:
            counts = []
        yield GaugeMetricFamily("evenwire_database_up", "1 if it answers.", value=bool(counts))
        for count in counts:
            yield GaugeMetricFamily(f"evenwire_{count.name}", count.meaning, value=count.value)
