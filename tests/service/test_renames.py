"""Joins chain, and parting one leaves the others as they were made."""

import pytest

from paceline_app import actions
from paceline_app.analysis import series
from paceline_app.errors import InvalidError
from paceline_app.store import projects
from tests.support.runs import trunk_run


@pytest.fixture
def chained(wound):
    """a1, a2 and a3 have the values 1, 2 and 3, and are joined in that order."""
    remote = wound.project().holding("admin")
    remote.upload(*(trunk_run(number, {f"a{number}": number}) for number in (1, 2, 3)))
    with wound.database.read() as connection:
        project = projects.get(connection, remote.id)
    for old, new in (("a1", "a2"), ("a2", "a3")):
        actions.join_renamed(wound.database, project, old, new)
    return remote, project


def joins(remote):
    with remote.server.database.read() as connection:
        found = series.joined(connection, projects.get(connection, remote.id))
    return {(old.identity.name, new.identity.name): old.key for old, new in found}


def values(remote):
    found = (remote.get("/history", name=name)["series"] for name in ("a1", "a2", "a3"))
    return [[point["value"] for point in only["points"]] for [only] in found]


@pytest.mark.parametrize(
    ("parted", "left", "histories"),
    [(("a2", "a3"), ("a1", "a2"), [[1, 2], [1, 2], [3]]), (("a1", "a2"), ("a2", "a3"), [[1], [2, 3], [2, 3]])],
)
def test_parting_one_of_two_chained_joins_leaves_the_other(chained, wound, parted, left, histories):
    remote, _ = chained
    copy = remote.restored_copy()
    assert values(copy) == [[1, 2, 3]] * 3
    with wound.database.read() as connection:
        project = projects.get(connection, copy.id)
    actions.part_series(wound.database, project, joins(copy)[parted])
    assert (list(joins(copy)), values(copy)) == ([left], histories)


def test_joins_cannot_form_a_circle(chained, wound):
    remote, project = chained
    for old, new in (("a3", "a1"), ("a2", "a1")):
        with pytest.raises(InvalidError, match="other way round"):
            actions.join_renamed(wound.database, project, old, new)
    assert list(joins(remote)) == [("a1", "a2"), ("a2", "a3")]
