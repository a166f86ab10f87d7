"""Asking the service, where the job can do without its answer."""

from pydantic import ValidationError

from paceline.comparison import Comparison
from paceline.errors import PacelineError
from paceline.policy import Policy
from paceline.wire import Commit, Pull
from paceline_worker.display.terminal import note
from paceline_worker.service.client import Client
from paceline_worker.service.gate import await_verdict
from paceline_worker.settings import Endpoint

_TIMEOUT = 30
_NEWEST_RUNS = 200


def policy_of(service: Endpoint) -> Policy | None:
    try:
        with Client(service, timeout=_TIMEOUT) as client:
            stored = client.get("/settings")["policy"]
        return Policy.model_validate({key: value for key, value in stored.items() if key in Policy.model_fields})
    except (PacelineError, ValidationError, LookupError, TypeError) as error:
        note(f"The service's policy cannot be read, so that of the settings file stands in: {error}")
        return None


def verdict_of(service: Endpoint, pull: Pull, head: str, timeout: float) -> Comparison | None:
    """A gate outlasts a service that is away. This job has a verdict of its own, and so does not wait for that."""
    try:
        with Client(service, timeout=_TIMEOUT) as client:
            comparison = client.pull(pull.number, head)
        is_awaited = comparison.status == "pending" and timeout
        return await_verdict(service, pull.number, head, timeout) if is_awaited else comparison
    except PacelineError as error:
        note(f"The service's verdict cannot be read: {error}")
        return None


def last_measured(service: Endpoint, commit: Commit, testbed: str, suite: str, branch: str) -> str | None:
    """The nearest first-parent ancestor that has a regular run of this suite."""
    with Client(service, timeout=_TIMEOUT) as client:
        runs = client.get("/runs", branch=branch, testbed=testbed, suite=suite, limit=_NEWEST_RUNS)["items"]
    measured = {
        run["commit"]["sha"] for run in runs if run["purpose"] == "regular" and not (run["pull"] or run["excluded"])
    }
    return next((sha for sha in commit.lineage[1:] if sha in measured), None)
