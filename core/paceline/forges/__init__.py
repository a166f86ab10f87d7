"""GitHub and GitLab, for the service and for `paceline comment`. The only part of the core that speaks HTTP."""

COMMENT_BYTES = 60_000  # GitHub refuses more than 65,536 characters; GitLab allows a million.


def comment_marker(project: str) -> str:
    """The hidden first line by which a project finds its own comment."""
    return f"<!-- paceline: {project} -->"
