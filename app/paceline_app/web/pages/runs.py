"""Runs and testbeds."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import Field

from paceline.wire import MAX_PULL_NUMBER, Label
from paceline_app import actions
from paceline_app.analysis import run_reports, suites
from paceline_app.analysis.compare_tables import RunTables, TableChoices
from paceline_app.analysis.series import SeriesKey
from paceline_app.api.parameters import Id
from paceline_app.auth.access import Access, Maintainer, Viewer
from paceline_app.links import Links
from paceline_app.service import ServiceDep
from paceline_app.store import commits, runs, streams
from paceline_app.store.database import Connection
from paceline_app.store.runs import StoredRun
from paceline_app.web import forms, tables
from paceline_app.web.rendering import render
from paceline_app.web.tables import TableQuery
from paceline_app.web.urls import Urls
from paceline_app.web.views import compare_tables, other_runs, profiles, run_results
from paceline_app.web.views.compare_tables import ShownTable
from paceline_app.web.views.facts import testbed_facts
from paceline_app.web.views.run_results import KeyedResult
from paceline_app.workers import requests

router = APIRouter()

_RUNS, _RUNS_OF_TESTBED = 50, 10


class RunsQuery(TableQuery):
    branch: Label | None = None
    commit: Label | None = None
    testbed: Label | None = None
    suite: Label | None = None
    pull: Annotated[int, Field(ge=0, le=MAX_PULL_NUMBER)] | None = None


class RunQuery(TableQuery, TableChoices):
    view: Literal["tables", "list"] | None = None  # Default: whichever suits the run, but the list for an export.
    series: SeriesKey | None = None  # Show only this result's causes and profile.


class TestbedQuery(TableQuery):
    name: Label


@router.get("/runs")
def run_list(request: Request, access: Viewer, service: ServiceDep, view: Annotated[RunsQuery, Query()]) -> Response:
    project = access.project
    limit, offset = view.window(_RUNS)
    with service.database.read() as connection:
        found = run_reports.search(connection, project, limit, offset, **view.model_dump(exclude={"page", "format"}))
        reports = run_reports.brief(connection, Links.for_request(request, project.name), found)
        every = streams.listed(connection, project.id)
    if view.format:
        return tables.export(view, "runs", reports)
    return render(
        request, "runs.html", access, view=view, streams=every, paged=tables.page_of_window(reports, view, _RUNS)
    )


@router.get("/run/{id}")
def run_page(
    request: Request, access: Viewer, service: ServiceDep, id: Id, view: Annotated[RunQuery, Query()]
) -> Response:
    project = access.project
    with service.database.read() as connection:
        run = runs.get(connection, project.id, id)
        if view.series:
            return _result_page(request, access, connection, run, view.series)
        if view.format and view.view != "tables":
            located = run_results.search(connection, run, view.q)
            return tables.export(view, f"run-{id}", map(_record, run_results.load(connection, run, located)))
        laid_out = RunTables(connection, project, run)
        if view.format:
            filled = laid_out.filled(laid_out.lines(view), view)
            return tables.export(view, f"run-{id}-tables", compare_tables.records(filled))
        is_wanted = view.reference or view.across or compare_tables.suits(laid_out, run.result_count)
        as_tables = bool(laid_out.entries) and (view.view == "tables" if view.view else bool(is_wanted))
        commit = commits.find(connection, project.id, run.sha)
        return render(
            request,
            "run.html",
            access,
            view=view,
            run=run_reports.brief(connection, Links.for_request(request, project.name), [run])[0],
            parent=commit and commit.parent,
            can_be_repeated=requests.can_repeat(connection, project, run),
            others=other_runs.of(connection, project.id, run),
            profiled={each.key for each in run_reports.profiled_series(connection, run)},
            as_tables=as_tables,
            in_tables=len(laid_out.entries),
            **(_as_tables(laid_out, view) if as_tables else _as_list(connection, run, view)),
        )


def _as_list(connection: Connection, run: StoredRun, view: RunQuery) -> dict[str, Any]:
    paged = tables.page_of_all(run_results.search(connection, run, view.q), view)
    return {"paged": paged, "results": run_results.load(connection, run, paged.rows)}


def _as_tables(laid_out: RunTables, view: RunQuery) -> dict[str, Any]:
    paged = tables.page_of_all(laid_out.lines(view), view)
    filled = laid_out.filled(paged.rows, view)
    ratios, (across, references) = compare_tables.ratios_in(filled), compare_tables.options(laid_out)
    return {
        "paged": paged,
        "shown_tables": [ShownTable(*each) for each in filled],
        "across_options": across,
        "reference_options": references,
        "outcomes": compare_tables.outcomes(ratios),
        "bases": compare_tables.bases(ratios),
    }


def _result_page(request: Request, access: Access, connection: Connection, run: StoredRun, key: str) -> Response:
    result, stream = run_reports.result_at(connection, run, key), streams.get(connection, run.stream_id)
    own_floors = ([side.floor] for side in (result, result.baseline) if side)
    floor = access.project.settings.policy.floor_for(stream.testbed, stream.suite, result.identity, *own_floors)
    profile = profiles.of_result(Urls(request, access.project), run, key, result, floor)
    return render(request, "result.html", access, run=run, key=key, result=result, profile=profile)


def _record(keyed: KeyedResult) -> dict[str, Any]:
    own = keyed.result.model_dump(include={"name", "params", "metric", "unit"})
    return own | {"value": keyed.result.value, "error": keyed.result.error, "samples": keyed.result.samples}


@router.post("/run/{id}")
def set_excluded(
    request: Request, access: Maintainer, service: ServiceDep, id: Id, excluded: Annotated[bool, Form()]
) -> Response:
    if not actions.set_excluded(service.database, access.project, id, excluded, access.actor):
        return forms.nothing_done(request, f"Run {id} {'was excluded already' if excluded else 'was not excluded'}.")
    return forms.done(request, f"Excluded run {id}." if excluded else f"Brought run {id} back, so it counts again.")


@router.get("/testbeds")
def testbed_list(
    request: Request, access: Viewer, service: ServiceDep, view: Annotated[TableQuery, Query()]
) -> Response:
    with service.database.read() as connection:
        reports = suites.list_suites(connection, access.project)
    if view.format:
        return tables.export(view, "suites", reports)
    return render(request, "testbeds.html", access, suites=reports)


@router.get("/testbed")
def testbed_page(
    request: Request, access: Viewer, service: ServiceDep, view: Annotated[TestbedQuery, Query()]
) -> Response:
    project = access.project
    with service.database.read() as connection:
        facts = testbed_facts(connection, project, view.name)
        if view.format:
            changes = (
                {"run": run.id, "commit": run.sha, "time": run.started, "fact": name, "before": before, "after": after}
                for run, (_, name, before, after) in facts.changes
            )
            return tables.export(view, "fact-changes", changes)
        newest = run_reports.search(connection, project, _RUNS_OF_TESTBED, testbed=view.name)
        return render(
            request,
            "testbed.html",
            access,
            name=view.name,
            facts=facts,
            suites=suites.list_suites(connection, project, view.name),
            runs=run_reports.brief(connection, Links.for_request(request, project.name), newest),
        )
