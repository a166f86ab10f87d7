"""Credentials that CI needs no stored secret for, each limited to the runs that its holder may speak for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from joserfc import jwt
from joserfc.errors import InvalidKeyIdError, JoseError

from paceline.forges import queued_pull
from paceline.wire import Run
from paceline_app.auth.oidc_keys import keys_of
from paceline_app.errors import ForbiddenError, SignInNeededError
from paceline_app.service import Service
from paceline_app.store import forges, pull_tokens
from paceline_app.store.projects import Project
from paceline_app.store.tokens import Scope

# Under any other event, such as `workflow_run` or `pull_request_target`, trunk's ref may carry a fork's data.
_OWN_CODE_EVENTS = ("push", "schedule", "workflow_dispatch", "release")


@dataclass(frozen=True)
class CiCredential:
    actor: str
    scopes: list[Scope]
    allows: Callable[[Run], bool]
    limit: str  # What `allows` allows, in words.
    may_issue: bool = False  # Whether it may have a token made for any pull request.

    def check(self, run: Run) -> None:
        if not self.allows(run):
            raise ForbiddenError(f"this credential may upload only {self.limit}")


def identify(service: Service, project: Project | None, secret: str) -> CiCredential | None:
    """The credential that `secret` stands for; None when it is neither a pull request's token nor an OIDC token."""
    if secret.startswith(pull_tokens.MARK):
        with service.database.read() as connection:
            bound = project and pull_tokens.find(connection, project.id, secret)
        if not bound:
            raise SignInNeededError("the pull request's token is not known here, or has expired")
        return _of_one_head(*bound)
    if looks_like_oidc(secret):
        return _of_workflow(*_verified(service, project, secret))
    return None


def looks_like_oidc(secret: str) -> bool:
    return secret.startswith("ey") and secret.count(".") == 2


def _of_one_head(number: int, head: str) -> CiCredential:
    def allows(run: Run) -> bool:
        pull, commit = run.pull, run.commit
        is_of_head = commit.sha == head or head in commit.parents[1:]
        is_plain = run.purpose == "regular" and run.key is None  # A key could be one that trunk is about to use.
        return bool(pull and (pull.number, pull.head or commit.sha) == (number, head) and is_of_head and is_plain)

    limit = f"regular runs without a key, of commit {head[:12]} in pull request {number}"
    return CiCredential(f"pull request {number}", ["upload-pulls"], allows, limit)


def _of_workflow(project: Project, claims: Mapping[str, Any]) -> CiCredential:
    event, ref = claims["event_name"], str(claims["ref"])
    actor = f"workflow run {claims.get('run_id')}"
    number = queued_pull(ref) if event == "merge_group" else None
    if event == "pull_request" and ref.startswith("refs/pull/"):
        number = int(ref.split("/")[2])
    if number is not None:
        limit = f"runs of pull request {number}"
        return CiCredential(actor, ["read", "upload"], lambda run: bool(run.pull and run.pull.number == number), limit)
    if event not in _OWN_CODE_EVENTS:
        limit = f"through `paceline forward`, since a `{event}` workflow may handle a fork's data"
        return CiCredential(actor, ["read", "upload-pulls"], lambda run: False, limit, may_issue=True)
    branch = ref.removeprefix("refs/").removeprefix("heads/")
    if project.settings.tracks(branch):  # Reviewed code, which may also fill in earlier commits.
        return CiCredential(actor, ["read", "upload"], lambda run: True, "any run", may_issue=True)
    own_commit = (branch, claims.get("sha"))
    limit = f"runs of its own commit, on {branch}"
    return CiCredential(actor, ["read", "upload"], lambda run: (run.branch, run.commit.sha) == own_commit, limit)


def _verified(service: Service, project: Project | None, token: str) -> tuple[Project, Mapping[str, Any]]:
    with service.database.read() as connection:
        link = project and forges.find(connection, project.id)
    audience = (service.settings.public_url or "").rstrip("/")
    # One answer for every failure, so that it does not tell whether a private project exists.
    refusal = SignInNeededError(
        "the OIDC token was not accepted: check the project's name, `paceline forge connect --oidc`, "
        "and that the address is the service's PACELINE_PUBLIC_URL"
    )
    if not (project and link and audience and (issuer := link.settings.oidc_issuer)):
        raise refusal
    expected = jwt.JWTClaimsRegistry(
        leeway=60,
        iss={"essential": True, "value": issuer},
        aud={"essential": True, "value": audience},
        repository_id={"essential": True, "value": str(link.settings.oidc_repository_id)},
        exp={"essential": True},
        event_name={"essential": True},
        ref={"essential": True},
    )
    keys = keys_of(issuer, service.database.clock)
    try:
        try:
            claims = jwt.decode(token, keys.get(), ["RS256"]).claims
        except InvalidKeyIdError:  # The issuer may have changed its keys.
            claims = jwt.decode(token, keys.get(refresh=True), ["RS256"]).claims
        expected.validate(claims)
    except (JoseError, ValueError, TypeError):
        raise refusal from None
    return project, claims
