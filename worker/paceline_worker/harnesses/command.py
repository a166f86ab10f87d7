"""Any command that prints its results, or writes them to `{out}`, in a format that `paceline upload` reads."""

import shlex
import tempfile
import time
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from paceline.errors import PacelineError
from paceline.wire import MAX_SAMPLES, Identity, Result
from paceline_worker.harnesses.tools.harness import Outcome, ToolHarness, failure_of, outcome_of
from paceline_worker.harnesses.tools.shell import command_line, named_scripts
from paceline_worker.measuring.harness import Profiled, Round, Suite
from paceline_worker.measuring.selection import Selection
from paceline_worker.measuring.tally import HEAD, Observation

_OUT = "{out}"
_MOST_NAMED = 10


@dataclass(frozen=True)
class _Invocation:
    results: dict[Identity, list[Result]]  # By benchmark.
    error: str  # That of every benchmark without a result. Empty when the command ended well, and could be read.
    notes: Sequence[str]
    seconds: float


class CommandHarness(ToolHarness):
    """The command cannot select, so a round is one whole invocation on each side, and what is not wanted is dropped."""

    name = "command"
    divisible = False

    @classmethod
    def sources(cls, suite: Suite) -> Iterable[Path]:
        return named_scripts(suite)

    def discover(self, selection: Selection, round_: Round) -> None:
        invocations = self._invoke_each(round_)
        head = invocations[HEAD]
        if not any(invocation.results for invocation in invocations):
            raise PacelineError(f"{self.suite.name} gives no results: {self.publishable(HEAD, head.error)}")
        for note in head.notes:
            self.context.observer.note(f"{self.suite.name}: {note}")
        series = {benchmark: len(results) for benchmark, results in head.results.items()}
        if head.error:  # The base, or the job, knows the names of what the head did not get to.
            others = [*invocations[0].results, *(one.benchmark for one in self.context.plan.identities or ())]
            series |= {benchmark: 1 for benchmark in others if benchmark not in series}
            if series.keys() == head.results.keys():
                self._record_exit(invocations, selection)
        elif dropped := [str(one) for one in invocations[0].results if one not in head.results]:
            self.context.observer.note(f"{self.suite.name} no longer gives {'; '.join(dropped[:_MOST_NAMED])}")
        admitted = [one for one, count in series.items() if selection.admits(one, self.suite.name, series=count)]
        self._record_all(admitted, invocations, round_)

    def measure(self, wanted: Collection[Identity], round_: Round) -> None:
        self._record_all(dict.fromkeys(one.benchmark for one in wanted), self._invoke_each(round_), round_)

    def profile(
        self, wanted: Sequence[Identity], is_due: Callable[[Identity], bool]
    ) -> Generator[Profiled, None, None]:
        self.context.observer.note(
            f"{self.suite.name} cannot be profiled, as a command cannot select one benchmark. Declare the suite with "
            'its tool\'s own harness, or a command that runs one benchmark with harness = "process"'
        )
        yield from ()

    def _record_exit(self, invocations: Sequence[_Invocation], selection: Selection) -> None:
        """The head's command failed after giving its results. Unless one of those says why, the suite has failed."""
        name, head = self.suite.name, invocations[HEAD]
        is_explained = any(result.error for results in head.results.values() for result in results)
        if not is_explained and Identity(name, (), "time") not in head.results and selection.admits_broken(name):
            for side, invocation in enumerate(invocations):
                # A side that ended well needs a sample, or the head's failure would be taken for an old one.
                ending = Observation(Identity(name, (), "time"), error=self.publishable(side, invocation.error))
                self.tally.add(side, 0, ending if invocation.error else replace(ending, samples=[invocation.seconds]))
        else:
            cause = self.publishable(HEAD, head.error).splitlines()[-1]
            self.context.observer.note(f"{name} failed, so benchmarks may be missing: {cause}")

    def _record_all(self, benchmarks: Iterable[Identity], invocations: Sequence[_Invocation], round_: Round) -> None:
        for benchmark in benchmarks:
            self.record(benchmark, [self._outcome(benchmark, one) for one in invocations], round_.number)

    def _outcome(self, benchmark: Identity, invocation: _Invocation) -> Outcome:
        if not (results := invocation.results.get(benchmark)):
            return Outcome(error=invocation.error)
        outcome = outcome_of(results)
        most = MAX_SAMPLES // self.context.plan.rounds
        if len(self.sides) == 1 and outcome.series and all(len(one.samples or ()) <= most for one in results):
            return replace(outcome, series=list(map(Observation.of, results)))  # Nothing is paired, so all may stay.
        return outcome

    def _invoke_each(self, round_: Round) -> list[_Invocation]:
        self.context.observer.measuring(Identity(self.suite.name, (), "time"), round_.number, 0, 1)
        with self.on_its_cores():
            invocations = {side: self._invoke(side) for side in self.shuffled_sides()}
        return [invocations[side] for side in self.sides]

    def _invoke(self, side: int) -> _Invocation:
        declaration = self.suite.declaration
        writes_file = _OUT in command_line(self.suite)
        with tempfile.TemporaryDirectory(dir=self.context.scratch) as folder:
            out = Path(folder, "results")
            command = (declaration.command or "").strip().replace(_OUT, shlex.quote(str(out)))
            line = f"{command} {shlex.join(one.replace(_OUT, str(out)) for one in declaration.args)}"
            # The limit is a build's, since a whole suite may take far longer than any one benchmark should.
            began = time.monotonic()
            done = self.run(side, line.rstrip(), self.context.setup.build_timeout)
            seconds = time.monotonic() - began
            written = out.read_bytes() if out.is_file() else b""
        output = self.read(written if writes_file else done.stdout)
        results: dict[Identity, list[Result]] = {}
        for result in output.results:
            results.setdefault(result.identity.benchmark, []).append(result)
        error = failure_of(done, "the command") if done.failure else output.crash
        if output.problem and not error:
            where = f"wrote to {_OUT}" if writes_file else "printed"
            error = f"{done.tail}\nNothing can be read from what the command {where}: {output.problem}".strip()
        return _Invocation(results, error, output.notes, seconds)


HARNESS = CommandHarness
