"""What `/metrics` gives Prometheus. Counters are of this host, and gauges of the whole store."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from vidmod.results import Status
from vidmod.review.desk import Desk

_CHECK_BUCKETS = (0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)


class Metrics:
    def __init__(self, desk: Desk) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_Backlog(desk))

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"vidmod_{name}", meaning, labels, registry=registry)

        self.deliveries = counter("webhook_tries", "Tries to deliver a message.", "result")
        self._requests = counter("requests", "Requests answered.", "route", "status")
        self._checks = counter("checks", "Checks finished.", "status")
        self._request_seconds = Histogram(
            "vidmod_request_seconds", "The time to answer.", ["route"], registry=registry
        )
        self._check_seconds = Histogram(
            "vidmod_check_seconds",
            "The time from accepting a check to its verdict.",
            buckets=_CHECK_BUCKETS,
            registry=registry,
        )
        for status in get_args(Status):
            self._checks.labels(status)

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._request_seconds.labels(route).observe(seconds)

    def checked(self, status: Status, seconds: float) -> None:
        self._checks.labels(status).inc()
        self._check_seconds.observe(seconds)


class _Backlog(Collector):
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def collect(self) -> Iterator[GaugeMetricFamily]:
        checks, webhooks = self._desk.checks, self._desk.webhooks.all()
        unfinished = {"queued": checks.count("queued"), "running": checks.count("running")}
        messages = {
            "waiting": sum(webhook.waiting for webhook in webhooks),
            "failed": sum(webhook.failed for webhook in webhooks),
        }
        for name, meaning, counts in (
            ("queue", "Checks that are not done.", unfinished.items()),
            ("cases", "Cases.", self._desk.cases.counts().items()),
            ("webhook_messages", "Messages that have not been delivered.", messages.items()),
        ):
            gauge = GaugeMetricFamily(f"vidmod_{name}", meaning, labels=["state"])
            for state, count in counts:
                gauge.add_metric([state], count)
            yield gauge
        meaning = "How long the next check has waited."
        yield GaugeMetricFamily("vidmod_queue_seconds", meaning, checks.longest_wait_seconds())
