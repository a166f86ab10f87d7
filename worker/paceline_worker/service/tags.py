"""Telling the service of the clone's tags, so that its pages know them by name."""

import contextlib
from collections.abc import Sequence

from paceline.wire import Run, Tags
from paceline_worker.git import Repository
from paceline_worker.service.client import Client, RefusedError, UnavailableError
from paceline_worker.settings import Endpoint

_TIMEOUT = 10


def tell_tags(service: Endpoint, stored: Sequence[Run]) -> None:
    """After runs were stored. No failure counts: the next upload tells them again, and an earlier release has none."""
    pushed = [run for run in stored if not run.pull and run.purpose == "regular"]
    if pushed and (tags := Repository().tags_around(pushed[-1].commit.sha)):
        with (
            contextlib.suppress(RefusedError, UnavailableError),
            Client(service, attempts=1, timeout=_TIMEOUT) as client,
        ):
            client.post("/tags", Tags(tags=tags).model_dump())
