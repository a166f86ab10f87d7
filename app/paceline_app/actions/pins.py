"""Pinning a view of trends to the project's page, renaming it and taking it off."""

import secrets
from typing import Annotated

from pydantic import Field

from paceline.text import listed, plural
from paceline_app.analysis import series
from paceline_app.analysis.series import SeriesKey
from paceline_app.errors import ConflictError, Difference, InvalidError, NotFoundError, StaleError
from paceline_app.store import audit_log, projects
from paceline_app.store.database import Database
from paceline_app.store.pinned_views import MOST_SERIES, MOST_VIEWS, PinnedSeries, PinnedView, Title, TrendControls
from paceline_app.store.projects import Project


class NewPin(TrendControls):
    title: Title
    series: Annotated[list[SeriesKey], Field(min_length=1, max_length=MOST_SERIES, description="Their keys.")]


def pin(database: Database, project: Project, asked: NewPin, actor: str) -> tuple[PinnedView, bool]:
    """The view, and whether it is new. Asking again for the same one changes nothing."""
    with database.write(project.id) as connection:
        project = projects.get(connection, project.id)
        views = project.settings.pinned_views
        located = (each.continued() for each in series.with_keys(connection, project, asked.series))
        reports = {each.key: each.report() for each in located}.values()
        named = [PinnedSeries.model_validate(each, from_attributes=True) for each in reports]
        view = PinnedView(**vars(asked.controls()), id=secrets.token_hex(4), title=asked.title, series=named)
        if same := next((each for each in views if each == view.model_copy(update={"id": each.id})), None):
            return same, False
        _check_unused(project, view.title)
        if len(views) >= MOST_VIEWS:
            raise ConflictError(f"{MOST_VIEWS} views are pinned already; unpin one on the project's page first")
        projects.save_pinned_views(connection, project, [*views, view])
        audit_log.record(connection, project.id, actor, "pinned", _subject(view), after=plural(len(named), "series"))
    return view, True


def rename(
    database: Database, project: Project, view_id: str, title: str, actor: str, seen: str | None = None
) -> tuple[PinnedView, bool]:
    """The view, and whether its title changed. With `seen`, only if that is still its title."""
    with database.write(project.id) as connection:
        project = projects.get(connection, project.id)
        view = _with_id(project, view_id)
        if view.title == title:
            return view, False
        _check_seen(view, seen)
        _check_unused(project, title)
        renamed = view.model_copy(update={"title": title})
        views = [renamed if each is view else each for each in project.settings.pinned_views]
        projects.save_pinned_views(connection, project, views)
        audit_log.record(connection, project.id, actor, "renamed", _subject(view), before=view.title, after=title)
    return renamed, True


def unpin(database: Database, project: Project, view_id: str, actor: str, seen: str | None = None) -> PinnedView:
    """With `seen`, only if that is still its title."""
    with database.write(project.id) as connection:
        project = projects.get(connection, project.id)
        view = _with_id(project, view_id)
        _check_seen(view, seen)
        others = [each for each in project.settings.pinned_views if each is not view]
        projects.save_pinned_views(connection, project, others)
        names = listed([f"{each.testbed}/{each.suite}/{each.identity}" for each in view.series], MOST_SERIES)
        audit_log.record(connection, project.id, actor, "unpinned", _subject(view), before=names)
    return view


def _subject(view: PinnedView) -> str:
    return f"the view “{view.title}”"


def _with_id(project: Project, view_id: str) -> PinnedView:
    if view := next((each for each in project.settings.pinned_views if each.id == view_id), None):
        return view
    raise NotFoundError("no such view is pinned; somebody may have unpinned it")


def _check_seen(view: PinnedView, seen: str | None) -> None:
    if seen is not None and seen != view.title:
        raise StaleError("the view has been renamed meanwhile", [Difference("Title", seen, view.title)])


def _check_unused(project: Project, title: str) -> None:
    if any(each.title == title for each in project.settings.pinned_views):
        raise InvalidError.at("title", "another pinned view has this title")
