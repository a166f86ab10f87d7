"""`paceline ab --html`, as a user runs it. What the file does in a browser is tested with the dashboard's."""

import pytest

from paceline.errors import PacelineError
from paceline_worker.results.out_files import plan_report_file
from tests.support.git import ScratchRepository
from tests.support.measuring import paceline
from tests.support.profiles import text_of

SETTINGS = '[suites.sizes]\nharness = "command"\ncommand = "sh print.sh"\n'
PRINTS = 'touch "$MEASURED"; echo "BenchmarkLoad 1 $(cat cost) allocs/op"\n'


@pytest.fixture
def ab(tmp_path):
    repository = ScratchRepository.create(tmp_path / "repository")
    repository.commit("Base", {"paceline.toml": SETTINGS, "print.sh": PRINTS, "cost": "10"})
    repository.commit("Head", {"cost": "15"})
    repository.git("remote", "add", "origin", "git@gitlab.com:acme/lib.git")
    variables = {"MEASURED": str(tmp_path / "measured"), "PYTHONPROFILEIMPORTTIME": "1"}
    return lambda html: paceline(repository.folder, "ab", "HEAD~", "HEAD", "sizes", f"--html={html}", **variables)


def test_a_report_is_written_without_the_servers_libraries(ab, tmp_path):
    done = ab("../new/report.html")
    assert done.returncode == 1
    assert (tmp_path / "measured").exists()
    page = (tmp_path / "new/report.html").read_text()
    assert all(words in text_of(page) for words in ("regression BenchmarkLoad (allocs/op)", "15 allocs/op +50%"))
    assert 'href="https://gitlab.com/acme/lib/-/commit/' in page
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "jinja2" in imported
    assert not imported & {"paceline_app", "fastapi", "sqlalchemy", "plotly"}


def test_a_path_that_cannot_be_written_is_refused_before_measuring(ab, tmp_path):
    done = ab("cost/report.html")
    assert "--html cost/report.html: cannot write in cost" in done.stderr
    assert (done.returncode, (tmp_path / "measured").exists()) == (2, False)


@pytest.mark.parametrize("html", ["", "-", "new/", "bench.py", "./out.json"])
def test_a_slip_in_the_name_overwrites_nothing(tmp_path, monkeypatch, html):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PacelineError, match="--html"):
        plan_report_file(html, [tmp_path / "out.json"])
