"""Reading trunk's commits from the forge: their order, their titles, and the pull requests that they landed from."""

from paceline import wire
from paceline.forges import stacked_pull
from paceline.forges.forge import ForgeCommit, first_parents
from paceline_app import triggers
from paceline_app.bot.forge_access import ForgeSession, with_forge
from paceline_app.service import Service
from paceline_app.store import commits, forges, streams
from paceline_app.store.projects import Project

_MOST_COMMITS = 500
_MOST_LOOKUPS = 50  # Each costs a request. Older commits are tied to their pull requests by their messages.


def sync_trunk(service: Service, project: Project, _subject: str) -> None:
    with_forge(service, project, "trunk", _sync)


def _sync(session: ForgeSession) -> None:
    project = session.project
    if not (new := first_parents(session.forge, project.settings.trunk, _MOST_COMMITS, until=session.link.trunk_tip)):
        return
    landed = {commit.sha: session.forge.landed_from(commit.sha) for commit in new[:_MOST_LOOKUPS]}
    with session.service.database.write(project.id) as connection:
        positions = []
        for commit in reversed(new):
            positions.append(commits.record(connection, project.id, _on_the_wire(commit), None))
            if number := landed.get(commit.sha):
                commits.set_landed_from(connection, project.id, commit.sha, number)
        forges.set_trunk_tip(connection, project.id, new[0].sha)
        for stream in streams.of_project(connection, project.id):
            triggers.trunk_changed(connection, project, stream.id, min(positions))


def _on_the_wire(commit: ForgeCommit) -> wire.Commit:
    title = commit.message.partition("\n")[0].replace("\x00", "").strip()[:4096]
    return wire.Commit(
        sha=commit.sha, parents=commit.parents[:1], time=commit.time, title=title, pull=stacked_pull(commit.message)
    )
