"""`paceline.upload`: a run from the objects that a script got out of `torch.utils.benchmark`."""

import os
import platform
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from paceline.callgrind import INSTRUCTIONS, per_iteration, standard_name_of_annotated
from paceline.errors import PacelineError
from paceline.facts import check_given
from paceline.formats import read_measurements
from paceline.formats.measurements import subject_of
from paceline.formats.source import is_pickle
from paceline.wire import DEFAULT_TESTBED, Identity, Result, ResultFile, Testbed
from paceline_worker.checkouts.import_path import import_folders
from paceline_worker.display.terminal import note
from paceline_worker.git import Repository
from paceline_worker.host.facts import testbed_facts
from paceline_worker.host.imported_packages import package_facts
from paceline_worker.origin.describe import describe
from paceline_worker.results.pickles import unpickle_measurements
from paceline_worker.service.deliver import deliver
from paceline_worker.service.options import UploadOptions, check_credentials
from paceline_worker.settings import FileSettings, required_service


def upload(
    objects: object,
    modules: Iterable[str],
    url: str | None,
    project: str | None,
    token: str | None,
    **flags: Any,
) -> None:
    if not isinstance(flags["facts"], Mapping):
        raise PacelineError('`facts` must be a mapping, such as {"blas": "mkl"}')
    check_given(flags["facts"])
    settings = FileSettings.find()
    service = required_service(settings, url, project, token)
    check_credentials(service)
    flags["testbed"] = flags["testbed"] or os.environ.get("PACELINE_TESTBED", "").strip() or None
    options = UploadOptions(service, settings, **flags)
    if deliver([describe(result_file(objects, modules), options)], options):
        raise PacelineError("the run was not stored: the notes above say why, and where the results are kept")


def result_file(objects: object, modules: Iterable[str] = ()) -> ResultFile:
    found = list(_flattened(objects))
    results = _instruction_counts([one for one in found if not isinstance(one, dict)])
    if timed := [one for one in found if isinstance(one, dict)]:
        reading = read_measurements(timed)
        results[:0] = reading.file.results
        for text in reading.notes:
            note(text)
    if not results:
        raise PacelineError("there is nothing to upload: the list is empty")
    top = Repository().top() or Path.cwd()
    facts = testbed_facts(
        _interpreter() | package_facts(modules, sys.path, [top, *import_folders(top, top, (), sys.executable)])
    )
    return ResultFile(results=results, testbed=Testbed(name=DEFAULT_TESTBED, facts=facts))


def _flattened(item: Any) -> Iterator[Any]:
    """Each CallgrindStats, and each Measurement as a dict of its fields.

    Scripts keep tuples from `collect_callgrind(repeats=…)`, a Compare, or pickles, as PyTorch's example does.
    """
    if hasattr(item, "task_spec") and (hasattr(item, "raw_times") or hasattr(item, "stmt_exclusive_stats")):
        yield vars(item) | {"task_spec": vars(item.task_spec)} if hasattr(item, "raw_times") else item
    elif isinstance(item, bytes):
        if not (is_pickle(item) and (measurements := unpickle_measurements(item))):
            raise PacelineError("bytes can be uploaded only when they are pickled Measurements")
        yield from measurements
    elif type(item).__name__ == "Compare" and hasattr(item, "_results"):
        yield from _flattened(item._results)
    elif isinstance(item, Iterable) and not isinstance(item, str):
        for inner in item:
            yield from _flattened(inner)
    else:
        raise PacelineError(f"only Measurements and CallgrindStats can be uploaded, not {type(item).__name__}")


def _instruction_counts(all_stats: list[Any]) -> list[Result]:
    """Stats of one task are repeats, and become the samples of one result."""
    tasks: dict[Identity, dict[str, list[Any]]] = {}
    for stats in all_stats:
        subject = subject_of(vars(stats.task_spec))
        tasks.setdefault(subject.identity, {}).setdefault(stats.task_spec.stmt, []).append(stats)
    results = []
    for identity, statements in tasks.items():
        for statement, repeats in statements.items():
            counts = [
                per_iteration(
                    _named(one.stmt_exclusive_stats), _named(one.baseline_exclusive_stats), one.number_per_run
                )
                for one in repeats
            ]
            _, functions = sorted(counts, key=lambda count: count[0])[len(counts) // 2]
            results.append(
                Result(
                    name=identity.name,
                    params=dict(identity.params) | ({"stmt": statement} if len(statements) > 1 else {}),
                    metric=INSTRUCTIONS,
                    unit=INSTRUCTIONS,
                    samples=[total for total, _ in counts],
                    attachments={"functions": dict(functions)},
                )
            )
    return results


def _named(function_counts: Iterable[tuple[int, str]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for count, function in function_counts:
        counts[standard_name_of_annotated(function)] += count
    return counts


def _interpreter() -> dict[str, str | None]:
    torch = sys.modules["torch"]  # The script made its objects with it.
    cuda = torch.version.cuda if torch.cuda.is_available() else None
    return {"python": platform.python_version(), "torch": str(torch.__version__), "cuda": cuda}
