"""Tells when a suite's results would begin a history beside one that the service already has of the same benchmarks.

Uploads go to the suite `default` unless told otherwise, while a measured suite is named after its path. And pytest's
names depend on the folder that it ran in.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from paceline.errors import PacelineError
from paceline.text import printable
from paceline.wire import DEFAULT_TESTBED, Result, ResultFile
from paceline_worker.display.terminal import note
from paceline_worker.service.client import Client
from paceline_worker.service.options import UploadOptions

_ASKED_ABOUT = 3  # Results of a run. One may be new.


def note_other_history(file: ResultFile, upload: UploadOptions) -> None:
    """Give the declaration that joins the two. It is only advice, so a token that may not read just gets none."""
    if not (upload.service and file.suite_path):
        return
    testbed = file.testbed.name if file.testbed else DEFAULT_TESTBED
    try:
        with Client(upload.service, attempts=1, timeout=10) as client:
            for result in [result for result in file.results if result.samples][:_ASKED_ABOUT]:
                found = client.get("/benchmarks", testbed=testbed, q=_folder_and_rest(result.name)[1])["items"]
                if longest := _longest_history(result, file.suite, found):
                    for line in _advice(file, result, longest, upload):
                        note(printable(line))
                    return
    except PacelineError:
        return


def _folder_and_rest(name: str) -> tuple[str, str]:
    """A test's id as the folder of its file, and the rest. Other names have no folder."""
    file, separator, test = name.partition("::")
    folder, slash, stem = file.rpartition("/")
    return (folder + slash, stem + separator + test) if separator else ("", name)


def _longest_history(result: Result, suite: str, found: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The series of this benchmark with the most recent points on trunk. A tie goes to the result's own."""
    wanted = _folder_and_rest(result.name)[1], result.params, result.metric
    alike = [one for one in found if (_folder_and_rest(one["name"])[1], one["params"], one["metric"]) == wanted]

    def rank(series: dict[str, Any]) -> tuple[int, bool]:
        points = sum(value is not None for value in series["values"])
        return points, (series["suite"], series["name"]) == (suite, result.name)

    return max((series for series in alike if rank(series)[0]), key=rank, default=None)


def _advice(file: ResultFile, result: Result, series: dict[str, Any], upload: UploadOptions) -> Iterator[str]:
    if (series["suite"], series["name"]) == (file.suite, result.name):
        return
    yield (
        f"The service has a history of {series['name']} in the suite {series['suite']}, which {result.name} in "
        f"{file.suite} does not continue. If they are one benchmark, measure the suite {series['suite']} with this in "
        "paceline.toml:"
    )
    yield f"  [suites.{json.dumps(series['suite'], ensure_ascii=False)}]"
    if file.suite_path in upload.settings.suites:
        yield f"  # The keys that [suites.{file.suite_path}] has now."
    else:
        yield f"  path = {json.dumps(file.suite_path, ensure_ascii=False)}"
    ours, theirs = _folder_and_rest(result.name)[0], _folder_and_rest(series["name"])[0]
    if ours != theirs:
        yield f"  rename = {json.dumps([['^' + re.escape(ours), theirs]], ensure_ascii=False)}"
