"""What a secret looks like, by the name of its variable and by its shape, and how it is hidden in text.

This is a safety net for logs and for the environment of measured code. It cannot recognise every secret.
"""

import re
from collections.abc import Iterable

HIDDEN = "[secret]"
SHORTEST_SECRET = 6  # Anything shorter is a placeholder such as `1` or `true`, and hiding it would garble text.

_SECRET_NAME = re.compile(
    r"(^|_)(TOKENS?|SECRETS?|KEYS?|APIKEY|PAT|JWT|AUTH|CREDENTIALS?|ASKPASS)($|_)|PASSW(OR)?D|^GIT_", re.IGNORECASE
)
_FORGE_OR_CI = re.compile(
    r"GITHUB|GITLAB|GITEA|FORGEJO|BITBUCKET|^(GH|GL|GLAB|CI|ACTIONS|INPUT|SYSTEM|BUILDKITE|CIRCLE)_"
)
# Looser than _SECRET_NAME, to match SYSTEM_ACCESSTOKEN. GitLab's CI_REPOSITORY_URL holds a token.
_CREDENTIAL_WORD = re.compile(r"TOKEN|SECRET|PASSWORD|JWT|KEY|(^|_)PAT($|_)|REPOSITORY_URL")

_PACELINE_TOKEN = re.compile(r"pclp?_[\w-]{20,}")  # A project's token, or a pull request's.
_SECRET_SHAPE = re.compile(
    "|".join(
        (
            _PACELINE_TOKEN.pattern,
            r"(?:gh[pousr]_|github_pat_|glpat-)[\w.-]{16,}",
            r"(?<=[Bb]earer )[\w.~+/=-]{16,}",
            r"(?<=://)[^\s/:]*:[^\s/]+(?=@)",  # The user and password in an address.
        )
    )
)


def is_secret_name(name: str) -> bool:
    """Whether an environment variable is named like anybody's secret, or configures git, which may hold one."""
    return bool(_SECRET_NAME.search(name)) or is_ci_credential_name(name)


def is_ci_credential_name(name: str) -> bool:
    """Whether an environment variable is named like a credential of a forge or a CI system."""
    name = name.upper()
    return name.startswith("GIT_CONFIG_") or bool(_FORGE_OR_CI.search(name) and _CREDENTIAL_WORD.search(name))


def holds_paceline_token(text: str) -> bool:
    """Whether `text` holds a token that a Paceline service issued."""
    return bool(_PACELINE_TOKEN.search(text))


def holds_secret(text: str) -> bool:
    """Whether `text` holds a token of Paceline, GitHub or GitLab, a bearer token, or an address with a password."""
    return bool(_SECRET_SHAPE.search(text))


def redact(text: str, known: Iterable[str | None] = (), *, placeholder: str = HIDDEN) -> str:
    """`text` with `placeholder` for each of the `known` secrets, and for whatever is shaped like a secret."""
    long_enough = [secret for secret in known if secret and len(secret) >= SHORTEST_SECRET]
    for secret in sorted(long_enough, key=len, reverse=True):  # One may be a part of another.
        text = text.replace(secret, placeholder)
    return _SECRET_SHAPE.sub(lambda _: placeholder, text)
