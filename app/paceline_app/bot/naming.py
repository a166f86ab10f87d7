"""What a release report's two names mean: by a clone's word, by what is stored, and else by the forge's."""

import contextlib
import re
import threading
from collections.abc import Sequence
from dataclasses import replace

from cachetools import TTLCache

from paceline.forges.forge import first_parents
from paceline.forges.http import ForgeError, unless_absent
from paceline_app.analysis.releases import ends
from paceline_app.analysis.releases.ends import End
from paceline_app.auth.access import Access
from paceline_app.bot.forge_access import open_forge
from paceline_app.errors import InvalidError, NoRunsError, NotFoundError
from paceline_app.service import Service
from paceline_app.store import forges, revisions
from paceline_app.store.forges import ForgeLink
from paceline_app.store.revisions import Named

_DEPTHS = (30, 500)  # Commits that are read from the forge: first one page, and more if none of those is known.
_KEPT_SECONDS = 60  # The page asks again for each filter of its rows.
# What readers without a role may have read in an hour, in each project. They could use up the quota that the bot needs.
_OUTSIDERS_COMMITS = 100 * _DEPTHS[0]
_REF = re.compile(r"(?!-|.*\.\.|.*@\{)[^\x00-\x20\x7f~^:?*\[\\]+")  # As git allows them, so no range or option.

_answers: TTLCache[tuple[object, ...], list[str]] = TTLCache(256, _KEPT_SECONDS)
_outsiders: TTLCache[int, list[int]] = TTLCache(1000, 3600)  # By project, the depth of each lookup.
_lock = threading.Lock()


class ForgeLookupError(NotFoundError):
    """Not a 503: a client would repeat that, and a page would not stay."""

    status, kind = 424, "forge-unavailable"


def find_end(service: Service, access: Access, field: str, name: str, of_clone: Sequence[str] = ()) -> End:
    """Raises an error at `field` that says what to do, unless the name means a commit."""
    name = name.strip()
    told = _known(service, access, field, name, of_clone) if of_clone else None
    try:
        stored = _known(service, access, field, name)
    except InvalidError:  # A short SHA, which the clone may be able to tell apart.
        if not told:
            raise
        stored = None
    if told and (told.fork is not None or not stored):  # Otherwise the clone is of another repository.
        return replace(told, is_of_clone=not stored or stored.commit != told.commit)
    if stored and (stored.fork is not None or stored.commit.startswith(name.lower())):
        return stored
    with service.database.read() as connection:
        link = forges.find(connection, access.project.id)
    if not link or not link.settings.posts:
        if stored:
            return stored
        advice = "A new tag is known after an upload from a clone that has it, and to `paceline report` there"
        lack = f"no run or upload names a commit, branch or tag {name}"
        raise NoRunsError.at(field, f"{lack}; check its spelling, or give the commit's SHA. {advice}")
    if stored:  # A pull request's branch, which must not hide the tag that it was named after.
        with contextlib.suppress(NotFoundError):
            return _from_forge(service, access, link, field, name, f"tags/{name}")
        return stored
    return _from_forge(service, access, link, field, name, name)


def _from_forge(service: Service, access: Access, link: ForgeLink, field: str, name: str, ref: str) -> End:
    for depth in _DEPTHS if _REF.fullmatch(ref) else ():
        if not (lineage := _lineage(service, access, link, field, ref, depth)):
            break
        if (end := _known(service, access, field, name, lineage)) and (end.fork is not None or depth == _DEPTHS[-1]):
            return end
    raise NoRunsError.at(field, f"neither a run nor the forge knows a commit, branch or tag {name}; check its spelling")


def _known(service: Service, access: Access, field: str, name: str, told: Sequence[str] = ()) -> End | None:
    with service.database.read() as connection:
        named = revisions.find(connection, access.project.id, name, field, told)
        if named and named.passed_over and told:
            ahead = ends.place(connection, access.project, name, Named(told))
            if ahead.measured == named.lineage[0]:  # The clone's branch has only gone on since its last run.
                return ahead
        return ends.place(connection, access.project, name, named) if named else None


def _lineage(service: Service, access: Access, link: ForgeLink, field: str, name: str, depth: int) -> list[str]:
    """The name's commit and its first parents; empty if the forge has none. No connection is held meanwhile."""
    key = (link.settings, name, depth)
    is_outsider = not (access.is_insider or access.is_trusted)  # Anyone can get the credential of a fork's CI job.
    with _lock:
        if (answer := _answers.get(key)) is not None:
            return answer
        asked = _outsiders.setdefault(link.project_id, []) if is_outsider else []
        if sum(asked) + depth > _OUTSIDERS_COMMITS:
            raise NoRunsError.at(field, f"no run names {name}; sign in to have it looked up on the forge")
        asked.append(depth)
    answer = []
    try:
        if link.paused_until and link.paused_until > service.now():
            raise ForgeError("It is down or limits requests, and is being left alone for a while.")
        with unless_absent():
            forge = open_forge(link.settings, service.settings.forge_timeout_seconds)
            answer = [commit.sha for commit in first_parents(forge, name, depth)]
    except ForgeError as error:
        cause = "" if is_outsider else f" {error}"
        message = (
            f"no run names {name}, and the forge could not be asked.{cause} Try again later, or give the commit's SHA"
        )
        raise ForgeLookupError.at(field, message) from None
    if answer:  # A tag that is missing may be pushed at any moment.
        with _lock:
            _answers[key] = answer
    return answer
