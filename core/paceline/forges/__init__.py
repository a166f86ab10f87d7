"""GitHub, GitLab and Gitea, for the service and for CI jobs.

Callers see only the `Forge` protocol. A client never repeats a request, since only its caller knows whether a write is
safe to send again, and no error that it raises holds a secret.
"""

import re

COMMENT_BYTES = 60_000  # GitHub refuses more than 65,536 characters; GitLab allows a million.

_STACK_TRAILER = re.compile(r"^Pull[ -]Request(?:[ -]resolved)?: \S+/pull/(\d{1,9})\s*$", re.MULTILINE | re.IGNORECASE)
_QUEUE_BRANCH = re.compile(r"(?:refs/heads/)?gh-readonly-queue/.+/pr-(\d{1,9})-[0-9a-f]+")


def comment_marker(project: str) -> str:
    """The hidden first line by which a project finds its own comment."""
    return f"<!-- paceline: {project} -->"


def stacked_pull(message: str) -> int | None:
    """The pull request that ghstack's trailer names in a commit's message. Its own comes after any that it quotes."""
    numbers = _STACK_TRAILER.findall(message)
    return int(numbers[-1]) if numbers else None


def queued_pull(branch: str) -> int | None:
    """The pull request that a branch of GitHub's merge queue tests."""
    match = _QUEUE_BRANCH.fullmatch(branch)
    return int(match[1]) if match else None
