"""What keeps a row from counting towards the status: the project's policy, or a maintainer's acceptance."""

from paceline.comparison import Row, RowAcceptance
from paceline.evidence import Acceptance
from paceline.policy import Policy

COUNTED = ("failure", "regression", "suspect")  # Towards the status, unless excused.


def apply_policy(row: Row, policy: Policy) -> None:
    """Set `row.excused` if the policy mutes the row or does not gate it, and `row.required` if it must be there."""
    place = (row.testbed, row.suite, row.identity)
    if policy.mutes(*place):
        row.excused = "muted"
    elif row.verdict == "missing" and policy.gates(*place, "missing"):
        row.required = True
    elif _counts(row) and not policy.gates(*place, "failure" if row.verdict == "failure" else "regression"):
        row.excused = "not gated"


def can_be_accepted(row: Row) -> bool:
    """Whether the row shows something that its author may have meant: a slowdown, a removal or an edit. No error is."""
    return not row.error and (
        row.verdict in ("regression", "suspect") or row.required or row.doubt in ("missing", "edited")
    )


def apply_acceptance(row: Row, acceptance: Acceptance, floor: float, resolution: float) -> bool:
    """Excuse the row if the acceptance still covers it. Returns whether the row has outgrown it."""
    if row.excused or row.error or not _counts(row):
        return False
    # To accept a removal is not to accept a slowdown, nor the reverse.
    if (row.head is None) != (acceptance.head is None):
        return False
    row.acceptance = RowAcceptance(**acceptance._asdict())
    if row.head is None or not _has_grown(row, row.head, acceptance, floor, resolution):
        row.excused = "accepted"
        return False
    row.reason += f"; it has grown since it was accepted at {row.size_at(acceptance.change, acceptance.head)}"
    return True


def _counts(row: Row) -> bool:
    return row.verdict in COUNTED or row.doubt is not None


def _has_grown(row: Row, head: float, acceptance: Acceptance, floor: float, resolution: float) -> bool:
    """Whether the row is worse than what was accepted: surely by the floor, or as measured by the resolution."""
    accepted = row.base * (1 + acceptance.change) if row.base and acceptance.change is not None else acceptance.head
    assert accepted is not None
    ends = [(row.base or 0) * (1 + end) for end in row.interval] if row.interval else [head]
    sign = 1 if row.better == "lower" else -1
    if min(sign * (end - accepted) for end in ends) > (floor + 1e-9) * abs(accepted):
        return True
    return sign * (head - accepted) > max(resolution, floor + 1e-9) * min(abs(accepted), abs(head))
