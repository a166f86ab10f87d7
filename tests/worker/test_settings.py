import pytest

from paceline.errors import PacelineError
from paceline.policy import Policy
from paceline_worker.settings import Service, Settings, find_service


def settings_in(folder, text):
    (folder / "pyproject.toml").write_bytes(text.encode())
    return Settings.find(folder)


def test_flags_win_over_variables_which_win_over_pyproject(tmp_path, monkeypatch):
    settings = settings_in(tmp_path, '[tool.paceline]\nurl = "https://file.example/"\nproject = "file"')
    assert find_service(settings, None, None, None) == Service("https://file.example", "file")
    monkeypatch.setenv("PACELINE_PROJECT", "variable")
    monkeypatch.setenv("PACELINE_TOKEN", "secret\n")
    assert find_service(settings, None, None, None) == Service("https://file.example", "variable", "secret")
    assert find_service(settings, None, "flag", None).project == "flag"


def test_the_nearest_table_is_found_past_files_without_one_but_not_beyond_the_repository(tmp_path):
    settings_in(tmp_path, '\ufeff[tool.paceline]\r\nproject = "outer"\r\n')
    package = tmp_path / "package"
    package.mkdir()
    assert settings_in(package, '[project]\ndependencies = ["paceline"]').get("project", str) == "outer"
    (package / ".git").mkdir()
    assert Settings.find(package).get("project", str) is None


def test_empty_variables_and_a_project_in_pyproject_alone_set_no_service(tmp_path, monkeypatch):
    monkeypatch.setenv("PACELINE_URL", "")
    monkeypatch.setenv("PACELINE_TOKEN", "")
    assert find_service(settings_in(tmp_path, '[tool.paceline]\nproject = "p"'), None, None, None) is None


@pytest.mark.parametrize(
    ("url", "project", "token", "message"),
    [
        (None, "p", None, "PACELINE_URL"),
        (None, None, "secret", "PACELINE_URL"),
        ("http://h.example", None, "secret", "PACELINE_PROJECT"),
        ("localhost:8000", "p", None, "must look like"),
        ("http://h.example:port", "p", None, "must look like"),
        ("https://me:secret@h.example", "p", None, "no user name"),
        ("http://h.example", "p", "secret\nX-Other: 1", "copy it again"),
    ],
)
def test_a_half_given_or_malformed_service_is_an_error_that_keeps_secrets(url, project, token, message):
    with pytest.raises(PacelineError, match=message) as raised:
        find_service(Settings(), url, project, token)
    assert "secret" not in str(raised.value)


def test_a_service_does_not_show_its_token():
    assert "secret" not in repr(Service("http://h.example", "p", "secret"))


def test_a_bad_setting_is_named_with_its_file(tmp_path):
    with pytest.raises(PacelineError, match=r"pyproject\.toml: tool\.paceline\.policy\.floor: "):
        settings_in(tmp_path, "[tool.paceline.policy]\nfloor = -1").get("policy", Policy)
    with pytest.raises(PacelineError, match=r"pyproject\.toml: .*line 2"):
        settings_in(tmp_path, "[tool.paceline]\nurl = http\n")
