"""Prometheus metrics. Anyone may read them, so no label holds a name that users chose."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily

from paceline_app.store import tasks
from paceline_app.store.database import Database, DatabaseError

_OWN = CollectorRegistry()
ProcessCollector(registry=_OWN)

REQUESTS = Counter("paceline_requests", "Requests answered.", ["method", "route", "status"], registry=_OWN)
REQUEST_SECONDS = Histogram(
    "paceline_request_seconds",
    "The time to answer a request, with the wait for its turn.",
    ["method", "route"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.3, 1, 3, 10, 30),
    registry=_OWN,
)
REQUESTS_OPEN = Gauge("paceline_requests_open", "Requests that are waiting or being answered.", registry=_OWN)
RESULTS = Counter("paceline_results_stored", "Results stored by uploads.", registry=_OWN)
TASKS = Counter("paceline_jobs_run", "Background tasks that this replica ran.", ["kind", "outcome"], registry=_OWN)


def render(database: Database) -> bytes:
    return generate_latest(_OWN) + generate_latest(_Queue(database))


class _Queue:
    """Read from the database at each scrape, so every replica reports the same."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            with self._database.read() as connection:
                rows = tasks.backlogs(connection)
        except DatabaseError:
            rows = None
        yield GaugeMetricFamily("paceline_database_up", "1 while the database answers.", rows is not None)
        depth = GaugeMetricFamily(
            "paceline_queue_depth", "Background tasks that are waiting or running.", labels=["kind"]
        )
        failing = GaugeMetricFamily(
            "paceline_queue_failing", "Background tasks whose last attempt failed.", labels=["kind"]
        )
        age = GaugeMetricFamily("paceline_queue_age_seconds", "How long ago the oldest task fell due.", labels=["kind"])
        for kind, count, failed, due in rows or ():
            depth.add_metric([kind], count)
            failing.add_metric([kind], failed)
            age.add_metric([kind], max(0, (self._database.clock() - due).total_seconds()))
        yield from (depth, failing, age)
