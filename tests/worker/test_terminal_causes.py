import re
import sys

import pytest

from paceline.causes.wording import NOTHING_NAMED
from paceline.forges.links import ForgeLinks
from paceline.policy import Policy
from paceline.verdicts.files import compare_paired
from paceline.wire import Place, ResultFile
from paceline_worker.display.terminal import print_comparison
from tests.support.git import ScratchRepository
from tests.support.profiles import AWKWARD_CAUSE, SENTENCE, explained

HEAD = "b" * 40
LINE = f"https://github.com/acme/lib/blob/{HEAD}/lib/table.py#L24"
HYPERLINK = re.compile(r"\x1b\]8;;([!-~]+)\x1b\\([^\x1b]+)\x1b\]8;;\x1b\\")


@pytest.fixture
def printed(tmp_path, monkeypatch, capsys):
    clone = ScratchRepository.create(tmp_path / "clone")
    clone.git("remote", "add", "fork", "git@github.com:other/lib.git")
    clone.git("remote", "add", "origin", "https://user:secret@github.com/acme/lib.git")
    monkeypatch.chdir(clone.folder)
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")

    def show(*results, head=HEAD, on_terminal=False):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: on_terminal)
        print_comparison(compare_paired("a" * 40, head, [ResultFile(results=list(results))], Policy()))
        return capsys.readouterr().out

    return show


def test_in_a_pipe_a_regressions_line_ends_with_its_cause_and_the_address(printed):
    out = printed(explained("a"), explained("b", causes=[]), explained("c", causes=None))
    lines = {line.split()[1]: line for line in out.splitlines() if line.startswith("regression")}
    assert lines["a"].endswith(f"processes. {SENTENCE} {LINE}")
    assert lines["b"].endswith(f"processes. {NOTHING_NAMED}")
    assert lines["c"].endswith("processes")


def test_a_terminal_gets_hyperlinks_unless_the_head_is_uncommitted(printed):
    out = printed(explained(), on_terminal=True)
    assert HYPERLINK.findall(out)[1] == (LINE, "lib/table.py:24")
    assert SENTENCE in [line.strip() for line in HYPERLINK.sub(r"\2", out).splitlines()]
    assert SENTENCE in printed(explained(), head="uncommitted-0123456789", on_terminal=True)


@pytest.mark.parametrize("on_terminal", [False, True])
def test_a_cause_cannot_steer_the_terminal(printed, on_terminal):
    out = HYPERLINK.sub(r"\2", printed(explained(causes=[AWKWARD_CAUSE]), on_terminal=on_terminal))
    assert r"\n::error::\x1b[2J" in out
    assert all(line.isprintable() and not line.startswith("::") for line in out.splitlines())


@pytest.mark.parametrize(
    ("remote", "repository"),
    [
        ("git@github.com:acme/lib.git", "https://github.com/acme/lib"),
        ("git@github.com-work:acme/lib", "https://github.com/acme/lib"),
        ("ssh://git@ssh.github.com:443/acme/lib.git", "https://github.com/acme/lib"),
        ("https://ci:p@ss@gitlab.example.org:8443/a/b/c.git/", "https://gitlab.example.org:8443/a/b/c/-"),
        ("ssh://git@gitlab.com:2222/a/b.git", "https://gitlab.com/a/b/-"),
        ("https://bitbucket.org/acme/lib.git", None),
        ("/srv/github.com/acme/lib.git", None),
        ("github:acme/lib", None),
    ],
)
def test_a_remote_tells_the_forge(remote, repository):
    address = ForgeLinks.of_remote(remote).line(HEAD, Place(function="f", file="a b.py", line=3))
    assert address == (repository and f"{repository}/blob/{HEAD}/a%20b.py#L3")


@pytest.mark.parametrize(
    "place", [{"file": "../../x/y.py"}, {"file": "/etc/x"}, {"file": "x.py", "in_project": False}, {}]
)
def test_only_a_file_of_the_repository_is_linked(place):
    assert ForgeLinks("https://github.com/acme/lib").line(HEAD, Place(function="f", line=3, **place)) is None
