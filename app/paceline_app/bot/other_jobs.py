"""Classifying a pull request's failed CI jobs as new, flaky or broken on trunk, from trunk's own CI jobs."""

from itertools import pairwise

from paceline.forges.forge import Forge, OpenJob, first_parents
from paceline.forges.http import unless_absent
from paceline.stats.recurrence import FLAKY_SPELLS
from paceline_app.store.checks import OtherCiJob

_TRUNK_COMMITS = 15
_ORDER = ("new", "flaky", "trunk", "pending")


def classify_ci_jobs(forge: Forge, commit: str, base: str) -> list[OtherCiJob]:
    jobs = forge.open_jobs(commit)
    history = []  # The names that failed at the base, then at each commit before it.
    if any(job.state == "failed" for job in jobs):
        with unless_absent():
            for earlier in first_parents(forge, base, _TRUNK_COMMITS):
                history.append({job.name for job in forge.open_jobs(earlier.sha) if job.state == "failed"})
    return sorted((_classified(job, history) for job in jobs), key=lambda job: (_ORDER.index(job.verdict), job.name))


def _classified(job: OpenJob, history: list[set[str]]) -> OtherCiJob:
    failed = [job.name in names for names in history]
    if job.state == "pending":
        return OtherCiJob(job.name, "pending", job.url)
    if failed and failed[0]:
        return OtherCiJob(job.name, "trunk", job.url)
    recoveries = sum(older and not newer for newer, older in pairwise(failed))
    return OtherCiJob(job.name, "flaky" if recoveries >= FLAKY_SPELLS else "new", job.url)
