"""Posts runs, by way of the spool when the service is away, and gates."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import ValidationError

from paceline.comparison import gate_exit_code
from paceline.errors import PacelineError
from paceline.text import plural, short_sha
from paceline.wire import ResultFile, Run
from paceline_worker.display.terminal import note, print_comparison
from paceline_worker.origin.describe import Origin, find_origin
from paceline_worker.service.client import Client, RefusedError, UnavailableError
from paceline_worker.service.gate import await_verdict
from paceline_worker.service.options import UploadOptions
from paceline_worker.service.spool import Spool
from paceline_worker.service.tags import tell_tags

_REFUSALS_OF_THE_RUN = (400, 409, 413, 422)  # The other refusals are of the token or the address.


def checked_origin(upload: UploadOptions) -> Origin:
    """Where results measured here belong. Raises now what `deliver` would, so that no measuring is wasted."""
    origin = find_origin(upload)
    if upload.service:
        check_origins([origin], upload)
    return origin


@contextlib.contextmanager
def delivering_if_stopped(finished: Sequence[ResultFile], upload: UploadOptions) -> Iterator[None]:
    """An error or an interruption in one suite must not cost those that have been added to `finished`."""
    try:
        yield
    except BaseException:
        if finished:
            deliver(finished, dataclasses.replace(upload, gate=False))
        raise


def deliver(files: Sequence[ResultFile], upload: UploadOptions, *, keep_refused: bool = True) -> int:
    """Upload what waits in the spool, then these described files, then gate if asked. Returns the exit code.

    `keep_refused` saves the runs that the service refuses, for results that exist nowhere else.
    """
    if not upload.service:
        return 0
    runs = as_runs(files, upload)
    spool = Spool(upload.service)
    with Client(upload.service) as client:
        all_sent = _send(runs, client, spool, keep_refused)
    if not all_sent:
        return 2
    tell_tags(upload.service, runs)
    if not upload.gate:
        return 0
    codes = []
    for number, head in _heads(runs):
        comparison = await_verdict(upload.service, number, head, upload.timeout)
        print_comparison(comparison)
        codes.append(gate_exit_code(comparison.status, upload.strict))
    return 1 if 1 in codes else max(codes)


def as_runs(files: Sequence[ResultFile], upload: UploadOptions) -> list[Run]:
    """Described files as runs, once all of them are fit to send."""
    check_origins([Origin.of(file) for file in files], upload)
    runs = []
    for position, file in enumerate(files, 1):
        key = f"{upload.key[:240]}/{position}" if upload.key and len(files) > 1 else file.key
        runs.append(Run(**dict(file) | {"key": key}))
    return runs


def check_origins(origins: Sequence[Origin], upload: UploadOptions) -> None:
    """Raise unless runs of these origins can be sent, and gated if that is asked."""
    for origin in origins:
        if not origin.commit:
            raise PacelineError(
                "which commit was measured? git finds no repository with a commit here: "
                "give --commit SHA and --branch NAME"
            )
        if not origin.branch:
            raise PacelineError(
                f"which branch is {short_sha(origin.commit.sha)} on? Nothing here tells: give --branch NAME"
            )
    if upload.gate and not any(origin.pull for origin in origins):
        raise PacelineError(
            "--gate judges a pull request, and neither these results nor CI name one: give --pull N "
            "(and --base SHA where git cannot find the merge base), or leave --gate out on trunk"
        )


def _heads(runs: Sequence[Run]) -> list[tuple[int, str]]:
    return list(dict.fromkeys((run.pull.number, run.pull.head or run.commit.sha) for run in runs if run.pull))


def _send(runs: Sequence[Run], client: Client, spool: Spool, keep_refused: bool) -> bool:
    """Whether all the runs are stored; with no runs, whether all of the spool's are."""
    unsent, refused = list(runs), False
    try:
        spool_sent = all([_send_waiting(path, client, spool) for path in spool.waiting()])  # noqa: C419 (try each)
        while unsent:
            refused |= not _send_new(unsent[0], client, spool, keep_refused)
            unsent.pop(0)
    except UnavailableError as error:
        note(f"paceline: {error}")
        _leave_waiting(unsent, spool)
        return False
    except KeyboardInterrupt:
        _leave_waiting(unsent, spool)
        raise
    return not refused if runs else spool_sent


def _send_new(run: Run, client: Client, spool: Spool, keep_refused: bool) -> bool:
    try:
        _post(run, client, "Uploaded")
    except RefusedError as error:
        note(f"paceline: did not store {_summary(run)}: {error}")
        if keep_refused:
            note(f"The results are saved. To send them: paceline upload {spool.add_refused(run)}")
        return False
    return True


def _send_waiting(path: Path, client: Client, spool: Spool) -> bool:
    """A run that cannot be sent never holds up those behind it, unless the whole service is away."""
    try:
        _post(Run.model_validate_json(path.read_bytes()), client, "Sent from the spool:")
        path.unlink(missing_ok=True)
    except FileNotFoundError:
        return True  # Another sender got there first.
    except ValidationError:
        note(f"A file in the spool is damaged. It is set aside as {spool.set_aside(path)}")
        return False
    except (RefusedError, UnavailableError, OSError) as error:
        if isinstance(error, UnavailableError) and error.status != 500:  # A 500 may be about this run alone.
            raise
        if isinstance(error, RefusedError) and error.status in _REFUSALS_OF_THE_RUN:
            note(f"A run in the spool was refused: {error}\nIt is set aside as {spool.set_aside(path)}")
        else:
            note(f"{path} stays in the spool: {error}")
        return False
    return True


def _post(run: Run, client: Client, verb: str) -> None:
    receipt = client.post_run(run)
    note(f"{verb} {_summary(run)}")
    print(client.service.url + receipt.url if receipt.url.startswith("/") else receipt.url, flush=True)


def _summary(run: Run) -> str:
    place = f"pull request {run.pull.number}" if run.pull else run.branch
    return (
        f"{plural(len(run.results), 'result')} of {run.testbed.name}/{run.suite} "
        f"at {short_sha(run.commit.sha)} ({place})"
    )


def _leave_waiting(runs: Sequence[Run], spool: Spool) -> None:
    try:
        for run in runs:
            spool.add(run)
    except OSError as error:
        raise PacelineError(f"the results are neither uploaded nor spooled: {error}. Set PACELINE_SPOOL") from None
    note(
        f"Not uploaded: {plural(len(spool.waiting()), 'run')} waiting in the spool, {spool.folder}\n"
        "The next `paceline run` or `paceline upload` here sends what waits. If this disk will not last, save it."
    )
