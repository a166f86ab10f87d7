"""From paired results to runs that the service files in the right place."""

import dataclasses
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from paceline import upgrades
from paceline.errors import PacelineError
from paceline.text import short_sha
from paceline.upgrades import Differences
from paceline.wire import DEFAULT_TESTBED, Commit, ResultFile, Testbed
from paceline_worker.checkouts.sides import Side
from paceline_worker.display.terminal import note
from paceline_worker.host.packages import compare_interpreters
from paceline_worker.origin.ci import current_job
from paceline_worker.origin.describe import Origin, find_origin, find_testbed
from paceline_worker.service.deliver import check_origins, deliver
from paceline_worker.service.options import UploadOptions

UNCOMMITTED_BRANCH = "uncommitted"


@dataclass(frozen=True)
class Destination:
    """Where a comparison's runs belong. It is found before measuring, so that a slip in a flag wastes none."""

    origin: Origin
    upload: UploadOptions
    differences: Differences | None = None  # Between two interpreters; None for two revisions.

    @classmethod
    def of(cls, base: Side, head: Side, upload: UploadOptions) -> Self:
        if upload.commit:
            raise PacelineError("--commit does not apply to `ab`: HEAD names what is measured")
        if not (base.commit and head.commit):
            return cls._of_interpreters(base, head, upload)
        if head.uncommitted and upload.branch:
            raise PacelineError(f"uncommitted changes are not on {upload.branch}: commit them, or leave --branch out")
        if upload.pull is not None and not upload.base:
            upload = dataclasses.replace(upload, base=base.commit.sha)
        origin = find_origin(
            upload, Origin(commit=head.commit, branch=UNCOMMITTED_BRANCH if head.uncommitted else None)
        )
        if upload.service:
            if not origin.branch:  # A commit on no branch can still be compared, and enters no history.
                origin = origin.model_copy(update={"branch": "detached"})
            check_origins([origin], upload)
            if origin.pull and not base.commit.sha.startswith(origin.pull.base):
                note(
                    f"Pull request {origin.pull.number} is compared with {short_sha(origin.pull.base)}, which is not "
                    "BASE, so the service will not judge it by these pairs."
                )
        return cls(origin, upload)

    @classmethod
    def _of_interpreters(cls, base: Side, head: Side, upload: UploadOptions) -> Self:
        """The sides get labels in place of commits: new ones each time, so that a shared page never changes."""
        if upload.gate:
            raise PacelineError("--gate needs two revisions: a comparison of interpreters belongs to no pull request")
        if upload.service and (upload.branch or upload.pull is not None):
            note("A comparison of interpreters belongs to no branch or pull request, and is filed on its own.")
        differences = compare_interpreters(base.python, head.python)
        token, job = secrets.token_hex(5), current_job()
        origin = Origin(
            commit=Commit(sha=f"new-{token}", parents=[f"old-{token}"], title="Two interpreters"),
            branch=upgrades.BRANCH,
            testbed=find_testbed(None, upload),
            ci_url=job.url if job else None,
            key=upload.key,
        )
        return cls(origin, upload, differences)

    @property
    def notes(self) -> list[str]:
        """What the comparison should say of its two sides."""
        return [] if self.differences is None else [upgrades.describe(self.differences)]

    @property
    def is_history(self) -> bool:
        """Whether the results go to a service as a commit's own, where "no change" can withdraw a step."""
        is_apart = self.origin.pull or self.origin.branch in (UNCOMMITTED_BRANCH, upgrades.BRANCH)
        return bool(self.upload.service and not is_apart)

    @property
    def testbed(self) -> str:
        return self.origin.testbed.name if self.origin.testbed else DEFAULT_TESTBED

    def label(self, file: ResultFile) -> ResultFile:
        place = {name: getattr(self.origin, name) for name in ("branch", "pull", "ci_url", "key")}
        facts: dict[str, Any] = dict(file.testbed.facts) if file.testbed else {}
        if self.differences is not None and (labels := self.origin.commit):
            place |= {"commit": labels, "paired_with": labels.parents[0]}
            facts[upgrades.FACT] = {name: list(versions) for name, versions in self.differences.items()}
        testbed = Testbed(name=self.testbed, facts=facts).with_facts(self.upload.facts)
        # Paired samples are pinned, and the quickest of a turn, so they lie below `run`'s, and must enter no history.
        place |= {} if self.origin.pull else {"purpose": "confirm"}
        return file.model_copy(update=place | {"suite": self.upload.suite or file.suite, "testbed": testbed})

    def deliver(self, files: Sequence[ResultFile]) -> int:
        return deliver(files, self.upload)
