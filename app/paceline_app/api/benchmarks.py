"""A project's series and suites, as they stand at trunk's newest commits."""

from typing import Annotated

from fastapi import APIRouter, Query

from paceline.wire import Text
from paceline_app.analysis import benchmarks, suites
from paceline_app.analysis.benchmarks import BenchmarkReport, SeriesOrder
from paceline_app.analysis.suites import SuiteReport
from paceline_app.api.parameters import Filter, Limit, Page, PageCursor, page_at
from paceline_app.auth.access import Viewer
from paceline_app.service import ServiceDep

router = APIRouter(tags=["trunk"])


@router.get("/benchmarks")
def list_benchmarks(
    access: Viewer,
    service: ServiceDep,
    q: Annotated[Text, Query(description="Words that must all occur in the testbed, suite, name or params.")] = "",
    testbed: Filter = None,
    suite: Filter = None,
    sort: Annotated[
        SeriesOrder,
        Query(description="`-change` gives the largest lasting regression first, and `-noise` the noisiest."),
    ] = "name",
    limit: Limit = 100,
    cursor: PageCursor = None,
) -> Page[BenchmarkReport]:
    """Series with their recent values, noise and lasting changes."""
    offset = cursor or 0
    with service.database.read() as connection:
        hits = benchmarks.search(connection, access.project, q, testbed, suite, sort)
        reports = benchmarks.reports(connection, access.project, hits[offset : offset + limit + 1])
    return page_at(reports, offset, limit)


@router.get("/suites")
def list_suites(
    access: Viewer, service: ServiceDep, limit: Limit = 100, cursor: PageCursor = None
) -> Page[SuiteReport]:
    """Each suite on each testbed, with its overall trend and whether it has gone quiet."""
    offset = cursor or 0
    with service.database.read() as connection:
        found = suites.list_suites(connection, access.project)
    return page_at(found[offset:], offset, limit)
