"""The environment of a process that runs a project's code, which may come from a stranger's pull request."""

import os
import re

_FORGE = re.compile(r"GITHUB|GITLAB|GITEA|FORGEJO|BITBUCKET|^(GH|GL|GLAB|CI|ACTIONS|INPUT|SYSTEM|BUILDKITE|CIRCLE)_")
_SECRET = re.compile(r"TOKEN|SECRET|PASSWORD|JWT|KEY|(^|_)PAT($|_)|REPOSITORY_URL")  # GitLab's URL holds a token.
_OUR_TOKEN = re.compile(r"pcl_[\w-]{43}")  # Under whatever name.


def without_credentials() -> dict[str, str]:
    """Our own environment, less Paceline's settings and the secrets of forges and CI systems."""
    return {name: value for name, value in os.environ.items() if not _is_withheld(name.upper(), value)}


def _is_withheld(name: str, value: str) -> bool:
    is_forges = name.startswith("GIT_CONFIG_") or (_FORGE.search(name) and _SECRET.search(name))
    return name.startswith("PACELINE_") or bool(is_forges or _OUR_TOKEN.search(value))
