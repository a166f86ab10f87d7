"""Checking revisions out and building them, apart from the user's tree."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from paceline.errors import PacelineError
from paceline_worker.checkouts.build import Build, BuildError
from paceline_worker.checkouts.cache import Cache
from paceline_worker.checkouts.sides import Checkouts
from tests.support.git import ScratchRepository


@pytest.fixture
def repository(tmp_path):
    repository = ScratchRepository.create(tmp_path / "project")
    repository.commit("One", {"lib.py": "one", "gone.py": "", ".gitignore": "*.log\n"})
    repository.commit("Two", {"lib.py": "two"})
    return repository


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def entries(tmp_path):
    return list((tmp_path / "cache/checkouts").glob("entry-*"))


def test_the_working_tree_is_taken_as_it_is_and_nothing_in_the_repository_changes(repository):
    folder = repository.folder
    (folder / "lib.py").write_text("staged")
    repository.git("add", "lib.py")
    (folder / "gone.py").unlink()
    for name in ("lib.py", "new.py", "ignored.log", "env/pyvenv.cfg", "env/big.py"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("now")
    before = contents(folder)
    checkouts = Checkouts(folder, Build("echo built > product"))
    with checkouts.revision("HEAD~") as base, checkouts.working_tree() as head:
        shared = {".gitignore": b"*.log\n", "product": b"built\n"}
        assert contents(base.folder) == shared | {"lib.py": b"one", "gone.py": b""}
        assert contents(head.folder) == shared | {"lib.py": b"now", "new.py": b"now"}
    assert head.uncommitted
    assert head.commit.parents == [repository.git("rev-parse", "HEAD")]
    assert contents(folder) == before

    (folder / "new.py").write_text("later")
    with checkouts.working_tree() as later:
        assert (later.folder / "new.py").read_text() == "later"
    assert later.commit.sha != head.commit.sha


def test_a_clean_working_tree_is_its_commit(repository):
    with Checkouts(repository.folder).working_tree() as side:
        assert (side.commit.sha, side.uncommitted) == (repository.git("rev-parse", "HEAD"), False)


def test_a_bare_repository_gives_its_commits(repository, tmp_path):
    repository.git("clone", "--bare", ".", str(tmp_path / "bare"))
    with Checkouts(tmp_path / "bare").revision("main~") as side:
        assert (side.folder / "lib.py").read_text() == "one"


def test_a_submodule_comes_at_the_commit_that_the_revision_names(repository):
    inner = ScratchRepository.create(repository.folder / "inner")
    for text in ("old", "new"):
        inner.commit(text, {"kernel.py": text})
        repository.git("add", "inner")
        repository.commit(text)
    with Checkouts(repository.folder).revision("HEAD~") as side:
        assert (side.folder / "inner/kernel.py").read_text() == "old"


def test_an_unknown_revision_is_named(repository):
    with pytest.raises(PacelineError, match="no commit 'mian'"):
        Checkouts(repository.folder).commit("mian")


def test_users_at_the_same_time_share_one_build(repository, tmp_path):
    checkouts = Checkouts(repository.folder, Build(f"echo x >> {tmp_path}/builds; sleep 0.2; cp lib.py product"))

    def use(_):
        with checkouts.revision("HEAD") as side:
            return (side.folder / "product").read_text()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, range(6))) == ["two"] * 6
    assert (tmp_path / "builds").read_text() == "x\n"


def test_the_cache_is_bounded_and_spares_what_is_in_use(repository, tmp_path):
    checkouts = Checkouts(repository.folder, cache=Cache(most_entries=2))
    with checkouts.revision("HEAD") as held:
        for number in range(4):
            with checkouts.revision(repository.commit(str(number))):
                pass
        assert (held.folder / "lib.py").exists()
    assert len(entries(tmp_path)) == 2


@pytest.mark.parametrize(
    ("build", "message"),
    [(Build("echo no compiler; exit 3"), "status 3\nno compiler"), (Build("sleep 60", 0.1), "longer than 0.1 s")],
)
def test_a_failed_build_says_why_and_is_not_kept(repository, tmp_path, build, message):
    with pytest.raises(BuildError, match=message), Checkouts(repository.folder, build).revision("HEAD"):
        pass
    assert not entries(tmp_path)


def test_a_build_has_the_measuring_interpreter_and_no_credentials(repository, monkeypatch):
    for name in ("PACELINE_TOKEN", "GITHUB_TOKEN"):
        monkeypatch.setenv(name, "hunter2")
    ask = "python -c 'import sys; print(sys.prefix)'"
    with Checkouts(repository.folder, Build(f"env > seen; {ask} > prefix")).revision("HEAD") as side:
        assert "hunter2" not in (side.folder / "seen").read_text()
        assert (side.folder / "prefix").read_text().strip() == sys.prefix
