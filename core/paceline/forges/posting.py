"""Keeping one comment on a pull request.

Nothing is remembered between calls: each reads what the forge holds and makes the least change that leaves one comment
with the right text. So a call is safe to repeat after any failure, from any process.
"""

from collections.abc import Callable, Iterable
from typing import Literal

from paceline.forges import comment_marker
from paceline.forges.forge import Comment, Forge
from paceline.forges.http import ForgeUnavailableError, unless_absent

Outcome = Literal["created", "updated", "unchanged", "absent"]


def put_comment(
    forge: Forge, number: int, project: str, body: str | Callable[[list[str]], str], *, may_create: bool = True
) -> Outcome:
    """`body` is the text, or makes it from the texts that are there."""
    compose = body if callable(body) else lambda _: body
    outcome: Outcome = "unchanged"
    if not (ours := own_comments(forge, number, project, forge.login())):
        if not may_create:
            return "absent"
        created, outcome = forge.add_comment(number, compose([])), "created"
        # Another CI job may have posted at the same moment. Both then keep the oldest.
        ours = own_comments(forge, number, project, created.author) or [created]
    (kept, *extra), text = ours, compose([comment.body for comment in ours])
    if kept.body.split() != text.split():  # Forges trim a body's ends.
        _edit(forge, number, kept, text)
        outcome = "updated"
    delete_comments(forge, number, extra)
    return outcome


def delete_comments(forge: Forge, number: int, comments: Iterable[Comment]) -> None:
    for comment in comments:
        with unless_absent():
            forge.delete_comment(number, comment.id)


def _edit(forge: Forge, number: int, comment: Comment, text: str) -> None:
    with unless_absent():
        forge.edit_comment(number, comment.id, text)
        return
    raise ForgeUnavailableError(f"The comment on pull request {number} was deleted while it was being edited.")


def own_comments(forge: Forge, number: int, project: str, login: str) -> list[Comment]:
    """Anyone can quote the marker, so the author must match too."""
    marker = comment_marker(project)
    return [each for each in forge.comments(number) if each.author == login and each.body.startswith(marker)]
