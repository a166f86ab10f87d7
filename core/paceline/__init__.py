"""Paceline's Python interface: decorators for suites, and `upload` for scripts.

The submodules hold what the service and the worker share: the wire schema, units, statistics, verdicts, file readers
and forge clients. They know no database, HTML or torch. Of them only `paceline.verdicts.judge`,
`paceline.evidence.Evidence` and `paceline.stats.steps.find_changes` are public.
"""

# Suites import this in measuring processes, which may have nothing but torch: it needs only the standard library.
from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping

from paceline.authoring import Metric, devices, grid, instruments, stress, work

__all__ = ["Metric", "devices", "grid", "instruments", "stress", "upload", "work"]


def upload(
    results: object,
    *,
    suite: str | None = None,
    testbed: str | None = None,
    commit: str | None = None,
    branch: str | None = None,
    pull: int | None = None,
    base: str | None = None,
    url: str | None = None,
    project: str | None = None,
    token: str | None = None,
    facts: Mapping[str, object] | None = None,
) -> None:
    """Post `torch.utils.benchmark` Measurements and CallgrindStats as one run, and print its address.

    `results` is a list of those or of pickled Measurements, or a `Compare`. The keywords are the flags of `paceline
    upload`, and have the same defaults; `facts` holds each `--fact`. Raises an exception that says why when the run was
    not stored.
    """
    modules = list(sys.modules)  # What uploading goes on to import is none of the script's.
    place = {"suite": suite, "testbed": testbed, "commit": commit, "branch": branch, "pull": pull, "base": base}
    importlib.import_module("paceline_worker.script_upload").upload(
        results, modules, url, project, token, facts=facts or {}, **place
    )
