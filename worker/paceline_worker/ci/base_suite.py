"""What only the base's own version of a suite can tell.

Both sides of a pair run the head's benchmarks. So one that the head removes or skips would go unseen, and one that it
breaks would seem to have failed at the base too.
"""

from collections.abc import Sequence
from dataclasses import replace

from paceline.errors import PacelineError
from paceline.text import last_line
from paceline.verdicts.paired import NOT_AT_BASE
from paceline.wire import Identity, Result, ResultFile, Sampled, Shard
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
    ran = {result.identity: result for its in own.files for result in its.results if result.samples}
    broken = [results[one] for one in survey.broken if one in failed and one not in own_survey.broken]
    measured = {identity.benchmark for identity in results} - set(survey.broken)
    absent = [
        _as_absent(one, own_survey, survey, broken, suite)
        for one in ran.values()
        if one.identity.benchmark not in measured
    ]
    for identity in failed:
        if identity in ran:
            results[identity] = results[identity].model_copy(
                update={"baseline": Sampled(samples=ran[identity].samples)}
            )
        elif results[identity] in broken and any(one.error == results[identity].error for one in absent):
            del results[identity]  # Its benchmarks fail in its place.
        elif (
            not own_survey.broken and identity not in own_survey.places and identity.benchmark not in own_survey.places
        ):
            results[identity] = as_new(results[identity])
    reported = _of_this_shard(absent, survey, request.plan.shard)
    if not (results or reported):  # A run needs a result.
        reported = absent
    results |= {one.identity: one for one in reported}
    if not results:
        return None
    return (file or own.files[0]).model_copy(update={"results": list(results.values()), "shard": request.plan.shard})


def as_new(result: Result) -> Result:
    """The result of a benchmark that the base lacks, and that can have failed there only as the head's."""
    return (
        result.model_copy(update={"baseline": Sampled(error=NOT_AT_BASE)}) if _fails_on_both_sides(result) else result
    )


def _as_absent(ran: Result, own: Survey, survey: Survey, broken: Sequence[Result], suite: Suite) -> Result:
    """It fails if the head has broken what gave it, and is missing otherwise."""
    place = own.places.get(ran.identity) or own.places.get(ran.identity.benchmark, "")
    cause = next((one for one in broken if _gave(one.name, ran.identity, place, suite)), None)
    return Result(
        **ran.model_dump(include={"name", "params", "metric", "unit", "better"}),
        error=cause.error if cause else _why_missing(ran.identity, place, survey),
        baseline=Sampled(samples=ran.samples),
        missing=None if cause else True,
    )


def _of_this_shard(absent: Sequence[Result], survey: Survey, shard: Shard | None) -> list[Result]:
    """What it has skipped itself, and its part of what no shard has found."""
    found = {identity.benchmark for identity in survey.places}
    gone = list(dict.fromkeys(one.identity.benchmark for one in absent if one.identity.benchmark not in found))
    wanted = found.union(gone[shard.index :: shard.count] if shard else gone)
    return [one for one in absent if one.identity.benchmark in wanted]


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
