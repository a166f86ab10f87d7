"""From paired results to runs that the service files in the right place."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from paceline.errors import PacelineError
from paceline.text import short_sha
from paceline.wire import DEFAULT_TESTBED, ResultFile, Testbed
from paceline_worker.checkouts.sides import Side
from paceline_worker.display.terminal import note
from paceline_worker.origin.describe import Origin, find_origin
from paceline_worker.service.deliver import check_origins, deliver
from paceline_worker.service.options import UploadOptions

UNCOMMITTED_BRANCH = "uncommitted"


@dataclass(frozen=True)
class Destination:
    """Where a comparison's runs belong. It is found before measuring, so that a slip in a flag wastes none."""

    origin: Origin
    upload: UploadOptions

    @classmethod
    def of(cls, base: Side, head: Side, upload: UploadOptions) -> Self:
        if upload.commit:
            raise PacelineError("--commit does not apply to `ab`: HEAD names what is measured")
        if not (base.commit and head.commit):
            if upload.gate:
                raise PacelineError("--gate needs two revisions: the service does not compare interpreters")
            if upload.service:
                note("The service compares commits, so this comparison of interpreters will not be uploaded.")
            upload = dataclasses.replace(upload, service=None)
        if head.uncommitted and upload.branch:
            raise PacelineError(f"uncommitted changes are not on {upload.branch}: commit them, or leave --branch out")
        if upload.pull is not None and not upload.base and base.commit:
            upload = dataclasses.replace(upload, base=base.commit.sha)
        origin = find_origin(
            upload, Origin(commit=head.commit, branch=UNCOMMITTED_BRANCH if head.uncommitted else None)
        )
        if upload.service:
            if not origin.branch:  # A commit on no branch can still be compared, and enters no history.
                origin = origin.model_copy(update={"branch": "detached"})
            check_origins([origin], upload)
            if origin.pull and base.commit and not base.commit.sha.startswith(origin.pull.base):
                note(
                    f"Pull request {origin.pull.number} is compared with {short_sha(origin.pull.base)}, which is not "
                    "BASE, so the service will not judge it by these pairs."
                )
        return cls(origin, upload)

    @property
    def testbed(self) -> str:
        return self.origin.testbed.name if self.origin.testbed else DEFAULT_TESTBED

    def label(self, file: ResultFile) -> ResultFile:
        place = {name: getattr(self.origin, name) for name in ("branch", "pull", "ci_url", "key") if file.commit}
        testbed = Testbed(name=self.testbed, facts=file.testbed.facts if file.testbed else {})
        # Paired samples are pinned and best-of-three, so they lie below `run`'s, and must not enter trunk's history.
        place |= {} if self.origin.pull else {"purpose": "confirm"}
        return file.model_copy(update=place | {"suite": self.upload.suite or file.suite, "testbed": testbed})

    def deliver(self, files: Sequence[ResultFile]) -> int:
        return deliver(files, self.upload)
