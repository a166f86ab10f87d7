"""Whether measuring gave anything to go by."""

from collections.abc import Sequence

from paceline.errors import PacelineError
from paceline.text import printable
from paceline.wire import ResultFile
from paceline_worker.display.terminal import note


def explain_no_results(skipped: bool, patterns: Sequence[str], arguments: Sequence[str]) -> None:
    """Note that this host skipped everything, or raise because the patterns match nothing."""
    if patterns and not skipped:
        raise PacelineError(f"-k {' -k '.join(patterns)} matches no benchmark of {', '.join(arguments)}")
    note("Nothing was measured: this host can run none of the benchmarks that were asked for")


def check_something_ran(files: Sequence[ResultFile]) -> None:
    """Raise when every benchmark failed on every side, which is likelier the set-up's fault than the code's."""
    results = [result for file in files for result in file.results]
    if results and not any(result.samples or (result.baseline and result.baseline.samples) for result in results):
        cause = (results[0].error or "").splitlines()[-1]
        where = " on both sides" if results[0].baseline else ""
        raise PacelineError(
            printable(f"nothing could be measured: every benchmark failed{where}, the first with {cause}")
        )
