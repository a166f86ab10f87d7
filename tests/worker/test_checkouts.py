"""Checking revisions out and building them, apart from the user's tree."""

import contextlib
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from paceline.errors import PacelineError
from paceline_worker.checkouts.build import Build, BuildError, BuildStep
from paceline_worker.checkouts.cache import Cache
from paceline_worker.checkouts.sides import find_commit, revision_side, working_tree_side
from paceline_worker.checkouts.workspace import Setup
from paceline_worker.cluster.bundle import Bundle
from paceline_worker.jobs.repository import WorkerRepository
from tests.support.git import ScratchRepository


@pytest.fixture
def repository(tmp_path):
    repository = ScratchRepository.create(tmp_path / "project")
    repository.commit("One", {"lib.py": "one", "gone.py": "", ".gitignore": "*.log\n"})
    repository.commit("Two", {"lib.py": "two"})
    return repository


def contents(folder):
    """Less a copy's own history."""
    return {name: data for name, data in every_file(folder).items() if not name.startswith(".git/")}


def every_file(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextlib.contextmanager
def built(repository, command, revision="HEAD", timeout=60, cache=None):
    build = Build([BuildStep(command)], timeout, print)
    with revision_side(repository.folder, revision, print) as side, build.cached(side, {}, cache or Cache()) as folder:
        yield folder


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
    before = every_file(folder)
    with built(repository, "echo built > product", "HEAD~") as base, working_tree_side(folder, print) as head:
        shared = {".gitignore": b"*.log\n"}
        assert contents(base) == shared | {"product": b"built\n", "lib.py": b"one", "gone.py": b""}
        assert contents(head.folder) == shared | {"lib.py": b"now", "new.py": b"now"}
    assert head.uncommitted
    assert head.commit.parents == [repository.git("rev-parse", "HEAD")]
    assert every_file(folder) == before

    (folder / "new.py").write_text("later")
    with working_tree_side(folder, print) as later:
        assert (later.folder / "new.py").read_text() == "later"
    assert later.commit.sha != head.commit.sha


def test_a_clean_working_tree_is_its_commit(repository):
    with working_tree_side(repository.folder, print) as side:
        assert (side.commit.sha, side.uncommitted) == (repository.git("rev-parse", "HEAD"), False)


def test_a_bare_repository_gives_its_commits(repository, tmp_path):
    repository.git("clone", "--bare", ".", str(tmp_path / "bare"))
    with revision_side(tmp_path / "bare", "main~", print) as side:
        assert (side.folder / "lib.py").read_text() == "one"


def test_a_submodule_comes_at_the_commit_that_the_revision_names(repository):
    inner = ScratchRepository.create(repository.folder / "inner")
    for text in ("old", "new"):
        inner.commit(text, {"kernel.py": text})
        repository.git("add", "inner")
        repository.commit(text)
    with revision_side(repository.folder, "HEAD~", print) as side:
        assert (side.folder / "inner/kernel.py").read_text() == "old"


def test_an_unknown_revision_is_named(repository):
    with pytest.raises(PacelineError, match="no commit 'mian'"):
        find_commit(repository.folder, "mian")


def test_users_at_the_same_time_share_one_build(repository, tmp_path):
    command = f"echo x >> {tmp_path}/builds; sleep 0.2; cp lib.py product"

    def use(_):
        with built(repository, command) as folder:
            return (folder / "product").read_text()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, range(6))) == ["two"] * 6
    assert (tmp_path / "builds").read_text() == "x\n"


def test_the_cache_is_bounded_and_spares_what_is_in_use(repository, tmp_path):
    cache = Cache(most_entries=2)
    with built(repository, "true", cache=cache) as held:
        for number in range(4):
            with built(repository, "true", repository.commit(str(number)), cache=cache):
                pass
        assert (held / "lib.py").exists()
    assert len(entries(tmp_path)) == 2


@pytest.mark.parametrize(
    ("command", "timeout", "message"),
    [("echo no compiler; exit 3", 60, "status 3\nno compiler"), ("sleep 60", 0.1, "longer than 0.1 s")],
)
def test_a_failed_build_says_why_and_is_not_kept(repository, tmp_path, command, timeout, message):
    with pytest.raises(BuildError, match=message), built(repository, command, timeout=timeout):
        pass
    assert not entries(tmp_path)


def test_a_build_has_the_measuring_interpreter_and_no_credentials(repository, monkeypatch):
    for name in ("PACELINE_TOKEN", "GITHUB_TOKEN"):
        monkeypatch.setenv(name, "hunter2")
    ask = "python -c 'import sys; print(sys.prefix)'"
    with built(repository, f"env > seen; {ask} > prefix") as folder:
        assert "hunter2" not in (folder / "seen").read_text()
        assert (folder / "prefix").read_text().strip() == sys.prefix


VERSION = "git describe --dirty > version; git rev-list --count HEAD >> version; git remote >> version"


@pytest.mark.parametrize("source", ["clone", "shallow", "mirror"])
def test_a_build_can_ask_git_for_the_version_and_finds_no_remote(repository, tmp_path, source):
    repository.git("tag", "--annotate", "--message=Release", "v1.0", "HEAD~")
    sha = repository.git("rev-parse", "--short", "HEAD")
    address = repository.folder.as_uri()
    if source == "shallow":
        repository.git("clone", "--depth=2", address, str(tmp_path / "shallow"))
        repository = ScratchRepository(tmp_path / "shallow")
    elif source == "mirror":
        mirror = WorkerRepository.at(address, tmp_path)
        assert mirror.fetch_branches(subprocess.call)
        repository = ScratchRepository(mirror.folder)
    with built(repository, VERSION, sha) as folder:
        assert (folder / "version").read_text().split() == [f"v1.0-1-g{sha}", "2"]


def test_a_cluster_node_can_ask_for_the_version_without_our_repository(repository):
    repository.git("tag", "--annotate", "--message=Release", "v1.0", "HEAD~")
    expected = repository.git("describe")
    (repository.folder / "lib.py").write_text("edited")
    with working_tree_side(repository.folder, print) as side:
        bundle = Bundle([], [side], Setup(), [])
    shutil.rmtree(repository.folder)
    with bundle.unpacked() as there:
        assert ScratchRepository(there.sides[0].folder).git("describe", "--dirty") == f"{expected}-dirty"


def test_a_build_is_shared_wherever_in_the_repository_the_user_stands(repository, tmp_path):
    (repository.folder / "inside").mkdir()
    for folder in (repository.folder, repository.folder / "inside"):
        with built(ScratchRepository(folder), f"echo x >> {tmp_path}/builds"):
            pass
    assert (tmp_path / "builds").read_text() == "x\n"
