"""Keeping one comment on a pull request.

Nothing is remembered between calls: each reads what the forge holds and makes the least change that leaves one comment
with the right text. So a call is safe to repeat after any failure, from any process.
"""

from typing import Literal

from paceline.forges import comment_marker
from paceline.forges.forge import Comment, Forge
from paceline.forges.http import ForgeUnavailableError, unless_absent

Outcome = Literal["created", "updated", "unchanged", "absent"]


def put_comment(forge: Forge, number: int, project: str, body: str, *, may_create: bool = True) -> Outcome:
    outcome: Outcome = "unchanged"
    if not (ours := _ours(forge, number, project, forge.login())):
        if not may_create:
            return "absent"
        created, outcome = forge.add_comment(number, body), "created"
        # Another CI job may have posted at the same moment. Both then keep the oldest.
        ours = _ours(forge, number, project, created.author) or [created]
    kept, *extra = ours
    for comment in extra:
        with unless_absent():
            forge.delete_comment(number, comment.id)
    if kept.body.split() == body.split():  # Forges trim a body's ends.
        return outcome
    with unless_absent():
        forge.edit_comment(number, kept.id, body)
        return "updated"
    raise ForgeUnavailableError(f"The comment on pull request {number} was deleted while it was being edited.")


def _ours(forge: Forge, number: int, project: str, login: str) -> list[Comment]:
    """Anyone can quote the marker, so the author must match too."""
    marker = comment_marker(project)
    return [each for each in forge.comments(number) if each.author == login and each.body.startswith(marker)]
