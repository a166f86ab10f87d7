"""What a forge's webhooks ask for. Commands apart, they only say where to look: repeats and order are harmless."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

from paceline.forges import queued_pull
from paceline.forges.forge import CHECK_PREFIX
from paceline.forges.links import ForgeKind
from paceline.wire import MAX_PULL_NUMBER, Label, Sha
from paceline_app import triggers
from paceline_app.auth.forge_secrets import is_signed_for
from paceline_app.bot import commands
from paceline_app.errors import InvalidError, SignInNeededError
from paceline_app.store import checks, comment_commands, forges, projects, pulls
from paceline_app.store.comment_commands import CommentCommand
from paceline_app.store.database import Connection, Database, now
from paceline_app.store.projects import Project

_SHA: TypeAdapter[str] = TypeAdapter(Sha)
_LOGIN: TypeAdapter[str] = TypeAdapter(Label)


def receive(database: Database, kind: ForgeKind, headers: Mapping[str, str], body: bytes) -> None:
    """Apply a webhook to each project that is connected to its repository and whose secret signed it."""
    with database.read() as connection:
        links = [link for link in forges.every(connection) if link.settings.kind == kind]
    signed = [link for link in links if is_signed_for(link.settings, headers, body)]
    if not signed:
        raise SignInNeededError("the webhook's secret is not that of any connected project")
    name = headers.get(f"x-{kind}-event", "")
    try:
        event = json.loads(body)
        for link in signed:
            if link.settings.repository.lower() == _repository_of(event).lower():
                with database.write(link.project_id) as connection:
                    delivery = _Delivery(connection, projects.get(connection, link.project_id))
                    (delivery.from_gitlab if kind == "gitlab" else delivery.from_github)(name, event)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InvalidError.at("body", "not the JSON of this event; the content type must be application/json") from None


def _repository_of(event: Any) -> str:
    named = (event.get("project") or {}).get("path_with_namespace") or (event.get("repository") or {}).get("full_name")
    return str(named or "")


class _Delivery:
    """One event for one project. A malformed one raises LookupError, TypeError or ValueError."""

    def __init__(self, connection: Connection, project: Project) -> None:
        self._connection = connection
        self._project = project

    def from_github(self, name: str, event: Any) -> None:
        """Or from Gitea, whose events are the same, except that an issue's `pull_request` may be null."""
        match name, event.get("action"):
            case "pull_request", _:
                self._pull_changed(event["number"], may_be_new=self._project.settings.workers.measure_pulls)
            case "push", _:
                self._pushed(event["ref"])
            case "issue_comment", "created" if event["issue"].get("pull_request") is not None:
                comment, user = event["comment"], event["comment"]["user"]
                self._commented(event["issue"]["number"], comment["id"], user["login"], user["id"], comment["body"])
            case "issue_comment", "deleted":
                self._pull_changed(event["issue"]["number"])
            case "merge_group", "checks_requested":
                self._queued(event["merge_group"]["head_ref"], _SHA.validate_python(event["merge_group"]["head_sha"]))
            case (("check_run" | "check_suite"), "rerequested"):
                checks.forget_reports(self._connection, self._project.id, _SHA.validate_python(event[name]["head_sha"]))
                self._commit_changed(event[name]["head_sha"])
            case (("workflow_run" | "workflow_job"), "completed") if self._project.settings.bot.other_jobs:
                self._commit_changed(event[name]["head_sha"])
            case "status", _ if self._project.settings.bot.other_jobs and not event["context"].startswith(CHECK_PREFIX):
                self._commit_changed(event["sha"])

    def from_gitlab(self, name: str, event: Any) -> None:
        match name:
            case "Merge Request Hook":
                self._pull_changed(
                    event["object_attributes"]["iid"], may_be_new=self._project.settings.workers.measure_pulls
                )
            case "Push Hook":
                self._pushed(event["ref"])
            case "Note Hook" if event.get("merge_request") and event["object_attributes"].get("action") != "update":
                note, user = event["object_attributes"], event["user"]
                self._commented(event["merge_request"]["iid"], note["id"], user["username"], user["id"], note["note"])
            case "Pipeline Hook" if event.get("merge_request"):
                self._pull_changed(event["merge_request"]["iid"])
            case "Pipeline Hook":  # A branch's pipeline may have become the one that decides a merge.
                self._commit_changed(event["object_attributes"]["sha"])

    def _pull_changed(self, number: int, may_be_new: bool = False) -> None:
        if may_be_new:  # Workers may give it its first run.
            pulls.touch(self._connection, self._project.id, _checked(number, MAX_PULL_NUMBER), None)
        # One that was never measured gets no comment.
        if pulls.find(self._connection, self._project.id, _checked(number, MAX_PULL_NUMBER)):
            triggers.ask_forge(self._connection, self._project, triggers.SYNC_PULL, str(number))

    def _commit_changed(self, sha: str) -> None:
        for number in checks.pulls_at(self._connection, self._project.id, _SHA.validate_python(sha)):
            triggers.ask_forge(self._connection, self._project, triggers.SYNC_PULL, str(number))

    def _pushed(self, ref: str) -> None:
        if ref == f"refs/heads/{self._project.settings.trunk}":
            triggers.ask_forge(self._connection, self._project, triggers.SYNC_TRUNK)

    def _queued(self, ref: str, sha: str) -> None:
        if number := queued_pull(ref):
            checks.note_queued(self._connection, self._project.id, number, sha, now(self._connection))
            self._commit_changed(sha)

    def _commented(self, number: int, comment_id: int, login: str, user_id: int, body: str) -> None:
        if parsed := commands.parse(body):
            command = CommentCommand(
                _checked(number, MAX_PULL_NUMBER),
                _checked(comment_id),
                _LOGIN.validate_python(login),
                _checked(user_id),
                *parsed,
                now(self._connection),
            )
            comment_commands.add(self._connection, self._project.id, command)
            self._pull_changed(number, may_be_new=command.name == "run")


def _checked(number: object, most: int = 2**63 - 1) -> int:
    if type(number) is not int or not 0 <= number <= most:
        raise ValueError("not an id")
    return number
