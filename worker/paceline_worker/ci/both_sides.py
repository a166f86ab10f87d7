"""Measuring the suites of a change, which may have added, edited or removed any of them."""

from collections.abc import Sequence
from pathlib import Path

from paceline.wire import MAX_EDITS, Edits, ResultFile, Sampled
from paceline_worker import git
from paceline_worker.checkouts.build import BuildError
from paceline_worker.checkouts.sides import Side
from paceline_worker.ci.base_suite import as_new, with_the_bases_own
from paceline_worker.ci.request import Request
from paceline_worker.ci.rules import Rules
from paceline_worker.display.progress import ProgressDisplay
from paceline_worker.display.terminal import note
from paceline_worker.measuring.harness import Suite
from paceline_worker.measuring.rounds import Measurement, Survey, measure
from paceline_worker.results.checks import explain_no_results


def measure_suites(request: Request, rules: Rules, base: Side, head: Side) -> tuple[list[ResultFile], list[str]]:
    """The paired results, and the harnesses' cautions."""
    assert head.folder
    at_base = {argument: suite for argument in request.arguments if (suite := _own_suite(request, argument, base))}
    # One that the base has may be gone. For any other, the finder says what is wrong.
    wanted = [one for one in request.arguments if one not in at_base or _own_suite(request, one, head)]
    suites = request.finder.find_all(wanted, [head.folder, request.top], request.setup.cwd, note)
    paired, alone = _in_turn(request, rules, suites, base, head)
    files: dict[str, ResultFile | None] = {file.suite: file for file in paired.files}
    old = {suite.name: suite for suite in at_base.values() if suite.name not in {file.suite for file in alone}}
    for name, suite in old.items():
        file, survey = files.get(name), paired.surveys.get(name, Survey())
        if name in rules.dropped and file and not any(result.samples for result in file.results):
            file, survey = None, Survey()  # It has gone with its declaration.
        files[name] = with_the_bases_own(file, survey, suite, base, request)
    for suite in suites:
        if suite.name not in old and suite.path.is_relative_to(head.folder) and (file := files.get(suite.name)):
            files[suite.name] = file.model_copy(update={"results": list(map(as_new, file.results))})
    if not (measured := [*filter(None, files.values()), *alone]):
        explain_no_results(bool(paired.skipped), request.plan.patterns, request.arguments)
    edited = _edited_files([*suites, *old.values()], request.top, base, head)
    edits = Edits(settings=rules.unheeded[:MAX_EDITS], benchmarks=edited[:MAX_EDITS])
    stated = {"edits": edits} if edited or rules.unheeded else {}
    cautions = [text for survey in paired.surveys.values() for text in survey.cautions]
    return [file.model_copy(update=stated) for file in measured], cautions


def _in_turn(
    request: Request, rules: Rules, suites: Sequence[Suite], base: Side, head: Side
) -> tuple[Measurement, list[ResultFile]]:
    """A suite need not build on the side that does not declare it. The head's own are then measured alone."""
    try:
        with ProgressDisplay("Measuring in turn", processes=None) as progress:
            paired = measure(suites, [base, head], request.plan, request.setup, progress) if suites else Measurement([])
        return paired, []
    except BuildError as error:
        is_the_bases = bool(base.commit and error.sha == base.commit.sha)
        apart = [suite for suite in suites if suite.name in (rules.added if is_the_bases else rules.dropped)]
        if not apart:
            raise
        baseline = Sampled(error=str(error).splitlines()[0])
    paired, alone = _in_turn(request, rules, [suite for suite in suites if suite not in apart], base, head)
    if is_the_bases:
        with ProgressDisplay("Measuring what is new", request.plan.rounds) as progress:
            for file in measure(apart, [head], request.plan, request.setup, progress).files:
                results = [as_new(one.model_copy(update={"baseline": baseline})) for one in file.results]
                alone.append(file.model_copy(update={"results": results}))
    return paired, alone


def _own_suite(request: Request, argument: str, side: Side) -> Suite | None:
    """The suite, if that side's commit holds it."""
    assert side.folder
    suite = request.suite_named(argument, [side.folder, request.top])
    return suite if suite and suite.path.is_relative_to(side.folder) else None


def _edited_files(suites: Sequence[Suite], top: Path, base: Side, head: Side) -> list[str]:
    """The changed files that belong to a suite, as either side has it."""
    assert base.commit
    assert head.commit
    listing = git.run(top, "diff", "--name-only", "--no-renames", "-z", base.commit.sha, head.commit.sha)
    sources = {
        path.relative_to(suite.top)
        for suite in suites
        for path in suite.sources(lambda folder, globs: [path for glob in globs for path in folder.glob(glob)])
        if path.is_relative_to(suite.top)
    }
    changed = (Path(name) for name in listing.decode(errors="replace").split("\0") if name)
    return [name.as_posix() for name in changed if not sources.isdisjoint([name, *name.parents])]
