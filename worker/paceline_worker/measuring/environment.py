"""The environment of a process that runs a project's code, which may come from a stranger's pull request."""

import os
import re

_FORGE = re.compile(r"GITHUB|GITLAB|GITEA|FORGEJO|BITBUCKET|^(GH|GL|GLAB|CI|ACTIONS|INPUT|SYSTEM|BUILDKITE|CIRCLE)_")
_SECRET = re.compile(r"TOKEN|SECRET|PASSWORD|JWT|KEY|(^|_)PAT($|_)|REPOSITORY_URL")  # GitLab's URL holds a token.


def without_credentials() -> dict[str, str]:
    """Our own environment, less Paceline's settings and the secrets of forges and CI systems."""
    return {name: value for name, value in os.environ.items() if not _is_withheld(name.upper())}


def _is_withheld(name: str) -> bool:
    return name.startswith("PACELINE_") or bool(_FORGE.search(name) and _SECRET.search(name))
