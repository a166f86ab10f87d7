"""Reading trunk's commits from the forge: their order, their titles, and the pull requests that they landed from."""

from paceline import wire
from paceline.forges import stacked_pull
from paceline.forges.forge import ForgeCommit, first_parents
from paceline_app import triggers
from paceline_app.bot.forge_access import ForgeSession, with_forge
from paceline_app.service import Service
from paceline_app.store import commit_graph, commits, forges, streams
from paceline_app.store.projects import Project

_MOST_COMMITS = 500
_MOST_LOOKUPS = 50  # Each costs a request. Older commits are tied to their pull requests by their messages.


def sync_trunk(service: Service, project: Project, _subject: str) -> None:
    with_forge(service, project, "trunk", _sync)


def _sync(session: ForgeSession) -> None:
    project, known_tip = session.project, session.link.trunk_tip
    with session.service.database.read() as connection:
        known = commits.find(connection, project.id, known_tip or "")
    read = session.service.now()  # Before asking: a run that arrives meanwhile may be of a newer commit.
    until = known_tip if known and known.tip_at else None
    new = first_parents(session.forge, project.settings.trunk, _MOST_COMMITS, until)
    if not (tip := new[0].sha if new else until):
        return
    landed = {commit.sha: session.forge.landed_from(commit.sha) for commit in new[:_MOST_LOOKUPS]}
    told = [_on_the_wire(commit, landed.get(commit.sha)) for commit in new]
    with session.service.database.write(project.id) as connection:
        reordering = commit_graph.record_trunk(connection, project, told, tip, read)
        if reordering is None:
            return
        for sha, number in landed.items():
            if number:
                commits.set_landed_from(connection, project.id, sha, number)
        forges.set_trunk_tip(connection, project.id, tip)
        for stream in streams.of_project(connection, project.id):
            triggers.trunk_changed(connection, project, stream.id, reordering.position)


def _on_the_wire(commit: ForgeCommit, landed_from: int | None) -> wire.Commit:
    title = commit.message.partition("\n")[0].replace("\x00", "").strip()[:4096]
    time = commit.time if commit.time.year in wire.YEARS else None
    pull = landed_from or stacked_pull(commit.message)
    return wire.Commit(sha=commit.sha, parents=commit.parents[: wire.MAX_PARENTS], time=time, title=title, pull=pull)
