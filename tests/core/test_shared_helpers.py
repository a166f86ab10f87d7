import subprocess
import sys
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx2
import pytest
from pydantic import ValidationError

from paceline import secrets
from paceline.comparison import Row, urgency
from paceline.errors import first_problem
from paceline.files import drafting, write_atomically
from paceline.forges.github import github_api_url
from paceline.http import retry_after
from paceline.text import plural, printable, short_sha
from paceline.wire import ResultFile, same_commit


def test_wording():
    assert [plural(1, "run"), plural(1200, "run"), plural(2, "series")] == ["1 run", "1,200 runs", "2 series"]
    assert [short_sha("0123456789abcdef"), short_sha("release-2024.10")] == ["0123456", "release-2024.10"]
    assert printable("a\n\x1b[2J\u202e\udc80") == r"a\n\x1b[2J\u202e\udc80"
    assert printable("行列\u3000µs\u200c") == "行列\u3000µs\u200c"
    assert printable("abcdef", 3) == "abc…"


def test_a_hash_may_be_abbreviated_to_seven_characters():
    assert same_commit("0123456", "0123456789")
    assert same_commit("v1", "v1")
    assert not same_commit("0123456789", "012345")


def test_the_first_problem_names_its_field_and_counts_the_others():
    with pytest.raises(ValidationError) as raised:
        ResultFile.model_validate({"results": [{"samples": [1]}, {"samples": [1]}]})
    assert first_problem(raised.value) == "results[0].name: Field required (and 1 more problem)"
    assert first_problem(raised.value, ["run"]).startswith("run.results[0].name: ")


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("9" * 400, 3600), ("soon", None), ("-1", None), ("", None)])
def test_retry_after_in_seconds(header, seconds):
    assert retry_after(httpx2.Response(429, headers={"Retry-After": header})) == seconds


@pytest.mark.parametrize(("days", "seconds"), [(-1, 0), (1, 3600)])
def test_retry_after_as_a_date(days, seconds):
    date = format_datetime(datetime.now(UTC) + timedelta(days), usegmt=True)
    assert retry_after(httpx2.Response(429, headers={"Retry-After": date})) == seconds


@pytest.mark.parametrize("prefix", ["pcl_", "pclp_", "ghs_", "glpat-"])
def test_tokens_are_known_by_their_shape(prefix):
    text = f"sent {prefix}{'x' * 43} today"
    assert secrets.redact(text) == "sent [secret] today"
    assert secrets.holds_secret(text)
    assert secrets.holds_paceline_token(text) == prefix.startswith("pcl")


def test_redacting_hides_passwords_and_known_values_but_not_placeholders():
    assert secrets.redact("postgresql://me:p@ss@db/x") == "postgresql://[secret]@db/x"
    assert secrets.redact("http://host:8000/a@b") == "http://host:8000/a@b"
    assert secrets.redact("hunter22-more true", ["hunter22", "hunter22-more", "true", None]) == "[secret] true"


def test_secrets_are_known_by_their_name():
    names = ["GITHUB_TOKEN", "SYSTEM_ACCESSTOKEN", "HF_TOKEN", "PGPASSWORD", "TOKENIZERS_PARALLELISM", "PATH"]
    assert list(filter(secrets.is_secret_name, names)) == names[:4]
    assert list(filter(secrets.is_ci_credential_name, names)) == names[:2]


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "file"
    write_atomically(target, b"old", private=True)
    with pytest.raises(KeyboardInterrupt), drafting(target) as draft:  # noqa: PT012
        draft.write_bytes(b"half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [target]
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"old", 0o600)


def test_githubs_api_address():
    assert github_api_url("https://github.com") == "https://api.github.com"
    assert github_api_url("https://acme.ghe.com") == "https://api.acme.ghe.com"
    assert github_api_url("http://git.example.org/") == "http://git.example.org/api/v3"


def test_rows_are_ordered_by_urgency():
    def row(verdict, change, excused=None):
        where = {"testbed": "cpu", "suite": "ops", "name": "add", "params": {}, "metric": "time", "unit": "s"}
        return Row(**where, verdict=verdict, change=change, excused=excused, reason="")

    changed = [row("regression", None), row("regression", -0.5), row("regression", 0.6), row("improvement", -0.9)]
    changed.append(row("failure", None, "muted"))
    unchanged = [row("unchanged", 0.001), row("unchanged", 0.01)]
    assert sorted(unchanged + changed[::-1], key=urgency) == changed + unchanged


def test_the_package_and_its_help_import_nothing_heavy():
    code = "import sys, paceline, paceline.cli; print({'pydantic', 'numpy', 'httpx2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
