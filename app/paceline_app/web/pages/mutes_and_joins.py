"""The forms that mute series, and that join those of a renamed benchmark."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from paceline.policy import Pattern
from paceline.text import plural
from paceline.wire import Text
from paceline_app import actions
from paceline_app.actions.mutes import Muting
from paceline_app.analysis.series import SeriesKey
from paceline_app.auth.access import Maintainer
from paceline_app.service import ServiceDep
from paceline_app.web import forms
from paceline_app.web.tables import FormFields

router = APIRouter(prefix="/settings")


class MuteForm(FormFields):
    pattern: Pattern
    muted: bool = True
    must_match: bool = False


class JoinForm(FormFields):
    old: Text
    new: Text
    confirmed: bool = False


@router.post("/mute")
def mute(request: Request, access: Maintainer, service: ServiceDep, form: Annotated[MuteForm, Form()]) -> Response:
    muting = actions.set_muted(
        service.database, access.project, form.pattern, form.muted, access.actor, must_match=form.must_match
    )
    if not muting.changed:
        return forms.nothing_done(
            request, f"The pattern `{muting.pattern}` is {'already' if form.muted else 'not'} on the list"
        )
    return forms.done(request, _in_words(muting, form.muted))


def _in_words(muting: Muting, muted: bool) -> str:
    pattern, others = f"`{muting.pattern}`", muting.muted_by_others
    if not muting.matched:
        return f"{'Added' if muted else 'Removed'} the pattern {pattern}, which matches no series now"
    count = plural(muting.matched - others, "series")
    if muted:
        return f"Muted {count} with {pattern}" + (
            f". Other patterns had muted {others:,} more already" if others else ""
        )
    return f"Unmuted {count} of {pattern}" + (f". Other patterns keep {others:,} more muted" if others else "")


@router.post("/join")
def join(request: Request, access: Maintainer, service: ServiceDep, form: Annotated[JoinForm, Form()]) -> Response:
    count = actions.join_renamed(
        service.database, access.project, form.old, form.new, access.actor, confirmed=form.confirmed
    )
    if not count:
        return forms.nothing_done(request, "These two are joined already")
    return forms.done(request, f"Joined {plural(count, 'series')} of `{form.old.strip()}` to `{form.new.strip()}`")


@router.post("/part")
def part(request: Request, access: Maintainer, service: ServiceDep, key: Annotated[SeriesKey, Form()]) -> Response:
    if actions.part_series(service.database, access.project, key, access.actor):
        return forms.done(request, "Parted 1 series. Each name has its own history again")
    return forms.nothing_done(request, "That series was parted already")
