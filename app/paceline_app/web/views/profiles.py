"""Stored profiles, as the shared templates show them."""

import dataclasses
from collections.abc import Mapping, Sequence

from paceline.causes.exports import VIEWER_NAMES
from paceline.causes.profile import Profile, is_expired
from paceline.comparison import Row
from paceline.evidence import Series
from paceline.profiles import is_proven
from paceline.verdicts.paired import judge_paired
from paceline.wire import Result
from paceline_app.store.runs import StoredRun
from paceline_app.web.urls import Urls
from paceline_report.profiles import Download, ProfileView

Measured = tuple[StoredRun, Result]


def of_row(url: Urls, row: Row, key: str, bases: Sequence[Measured], heads: Sequence[Measured]) -> ProfileView | None:
    """The profiles that gave the row's causes, else the newest. An unpaired row's base is in a run of its own."""
    if row.causes:
        heads = [each for each in heads if tuple(each[1].causes or ()) == row.causes] or heads
    if not (newest := _newest(heads)):
        return None
    run, head = newest
    of_base = None if row.paired else _newest(bases)
    view = ProfileView.of(head.baseline if row.paired else of_base and of_base[1], head, is_proven(row), run.sha)
    runs = {" (base)": of_base[0], " (head)": run} if of_base and view and view.has_base else {"": run}
    return _with_downloads(view, url, key, runs)


def of_result(url: Urls, run: StoredRun, key: str, result: Result, floor: float) -> ProfileView | None:
    """A paired result is judged by its own pairs, to tell whether its two profiles can differ by more than noise."""
    series = Series.of(result)
    has_moved = bool(result.baseline) and is_proven(judge_paired(series, [result], floor, rows=1))
    return _with_downloads(ProfileView.of(result.baseline, result, has_moved, run.sha), url, key, {"": run})


def _newest(side: Sequence[Measured]) -> Measured | None:
    profiled = (each for each in reversed(side) if Profile.attached_to(each[1]))
    return next(profiled, None) or next((each for each in side if is_expired(each[1])), None)


def _with_downloads(view: ProfileView | None, url: Urls, key: str, runs: Mapping[str, StoredRun]) -> ProfileView | None:
    downloads = [
        Download(VIEWER_NAMES[viewer] + side, url.api(f"/runs/{run.id}/profiles/{key}", format=viewer))
        for viewer in VIEWER_NAMES
        for side, run in runs.items()
    ]
    return view and dataclasses.replace(view, downloads=downloads)
