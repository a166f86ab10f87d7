"""What only the base's own version of a suite can tell.

Both sides of a pair run the head's benchmarks. So one that the head removes or skips would go unseen, and one that it
breaks would seem to have failed at the base too.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from paceline.errors import PacelineError
from paceline.text import last_line
from paceline.wire import Identity, Result, ResultFile, Sampled
from paceline_worker.checkouts.sides import Side
from paceline_worker.ci.request import Request
from paceline_worker.display.progress import ProgressDisplay
from paceline_worker.display.terminal import note
from paceline_worker.measuring.harness import Suite
from paceline_worker.measuring.plan import Instruments
from paceline_worker.measuring.rounds import Survey, measure

_ABSENT = "The base has this benchmark, and the head does not"


class _Quiet(ProgressDisplay):
    def note(self, text: str) -> None:
        """The pairs have said what there is to say of this host."""


def with_the_bases_own(
    file: ResultFile | None, survey: Survey, suite: Suite, base: Side, request: Request
) -> ResultFile | None:
    """The pairs' `file`, with the benchmarks that run in the base's `suite` and did not in the pairs."""
    results = {result.identity: result for result in (file.results if file else ())}
    failed = {identity for identity, result in results.items() if _fails_on_both_sides(result)}
    accounted = (one for one in survey.places if str(one) not in survey.skips and one not in failed)
    plan = replace(
        request.plan,
        passed_over=frozenset(one.benchmark for one in accounted),
        shard=None,
        instruments=Instruments(),
        rounds=1,
        min_samples=3,
        seconds_each=0.05,
    )
    try:
        with _Quiet(f"The base's own {suite.name}", 1) as progress:
            own = measure([suite], [base], plan, request.setup, progress)
    except PacelineError as error:
        note(f"The base's own {suite.name} cannot be run, so nothing tells whether the head lacks a benchmark: {error}")
        return file
    own_survey = own.surveys[suite.name]
    broken = [results[one] for one in survey.broken if one in failed and one not in own_survey.broken]
    measured = {identity.benchmark for identity in results} - set(survey.broken)
    for ran in (result for its in own.files for result in its.results if result.samples):
        baseline, identity = Sampled(samples=ran.samples), ran.identity
        if identity in failed:
            results[identity] = results[identity].model_copy(update={"baseline": baseline})
        elif identity.benchmark not in measured:
            place = own_survey.places.get(identity) or own_survey.places.get(identity.benchmark, "")
            cause = next((one for one in broken if _gave(one.name, identity, place, suite)), None)
            if cause and cause.identity != identity and _fails_on_both_sides(results.get(cause.identity, ran)):
                del results[cause.identity]  # Its benchmarks now fail in its place.
            why = cause.error if cause else _why_missing(identity, place, survey)
            about = ran.model_dump(include={"name", "params", "metric", "unit", "better"})
            results[identity] = Result(**about, error=why, baseline=baseline, missing=None if cause else True)
    if not results:
        return None
    return (file or own.files[0]).model_copy(update={"results": list(results.values()), "shard": request.plan.shard})


def edited_files(suites: Sequence[Suite], changed: Sequence[Path]) -> list[str]:
    """Those of the `changed` files that belong to the suite, as either side has it."""
    sources = {
        path.relative_to(suite.top)
        for suite in suites
        for path in (*suite.files, *_sources(suite))
        if path.is_relative_to(suite.top)
    }
    return [name.as_posix() for name in changed if not sources.isdisjoint([name, *name.parents])]


def _sources(suite: Suite) -> list[Path]:
    if (globs := suite.declaration.sources) is None:
        return list(suite.harness.sources(suite))
    return [path for glob in globs for path in suite.top.glob(glob)]


def _fails_on_both_sides(result: Result) -> bool:
    return bool(result.error and result.baseline and result.baseline.error)


def _gave(name: str, identity: Identity, place: str, suite: Suite) -> bool:
    """Whether the benchmark comes from the suite, file or function of this name."""
    return name in (suite.name, identity.name) or place.endswith(f" in {name}")


def _why_missing(identity: Identity, place: str, survey: Survey) -> str:
    skipped = (
        why for what, why in survey.skips.items() if what == str(identity.benchmark) or place.endswith(f" in {what}")
    )
    reason = last_line(next(skipped, None))
    return f"Runs at the base, and is skipped here: {reason}" if reason else _ABSENT
