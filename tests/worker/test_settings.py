import pytest

from paceline.errors import PacelineError
from paceline_worker.settings import Endpoint, FileSettings, find_service


def settings_in(folder, text):
    (folder / "pyproject.toml").write_bytes(text.encode())
    return FileSettings.find(folder)


def test_flags_win_over_variables_which_win_over_pyproject(tmp_path, monkeypatch):
    settings = settings_in(tmp_path, '[tool.paceline]\nurl = "https://file.example/"\nproject = "file"')
    assert find_service(settings, None, None, None) == Endpoint("https://file.example", "file")
    monkeypatch.setenv("PACELINE_PROJECT", "variable")
    monkeypatch.setenv("PACELINE_TOKEN", "secret\n")
    assert find_service(settings, None, None, None) == Endpoint("https://file.example", "variable", "secret")
    assert find_service(settings, None, "flag", None).project == "flag"


def test_the_nearest_table_is_found_past_files_without_one_but_not_beyond_the_repository(tmp_path):
    settings_in(tmp_path, '\ufeff[tool.paceline]\r\nproject = "outer"\r\n')
    package = tmp_path / "package"
    package.mkdir()
    assert settings_in(package, '[project]\ndependencies = ["paceline"]').project == "outer"
    (package / ".git").mkdir()
    assert FileSettings.find(package).project is None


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
        find_service(FileSettings(), url, project, token)
    assert "secret" not in str(raised.value)


def test_a_service_does_not_show_its_token():
    assert "secret" not in repr(Endpoint("http://h.example", "p", "secret"))


def test_a_bad_setting_is_named_with_its_file(tmp_path):
    with pytest.raises(PacelineError, match=r"pyproject\.toml: tool\.paceline\.policy\.floor: "):
        settings_in(tmp_path, "[tool.paceline.policy]\nfloor = -1")
    with pytest.raises(PacelineError, match=r"pyproject\.toml: .*line 2"):
        settings_in(tmp_path, "[tool.paceline]\nurl = http\n")


def test_paceline_toml_needs_no_pyproject_and_wins_over_one_key_by_key(tmp_path):
    (tmp_path / "paceline.toml").write_text('project = "own"\n[suites.parser]\nharness = "go"')
    assert FileSettings.find(tmp_path).suites["parser"].harness == "go"
    settings = settings_in(tmp_path, '[tool.paceline]\nproject = "shared"\ntestbed = "cpu"')
    assert (settings.project, settings.testbed) == ("own", "cpu")


def test_a_misspelt_key_at_any_depth_is_named_and_the_rest_still_counts(tmp_path, capsys):
    text = """
        [tool.paceline]
        import-path = ["python"]
        policy = { floor = 0.1, floors = [{ pattern = "a", floor = 0.2, why = "noisy" }] }
        suites.fast = { path = "benchmarks", harnes = "pytest" }
    """
    settings = settings_in(tmp_path, text)
    assert (settings.import_path, settings.policy.floors[0].floor, settings.suites["fast"].harness) == ([], 0.2, None)
    assert sorted(line.partition("pyproject.toml: ")[2] for line in capsys.readouterr().err.splitlines()) == [
        "tool.paceline.import-path is no setting, and is ignored. Did you mean import_path?",
        "tool.paceline.policy.floors[0].why is no setting, and is ignored",
        "tool.paceline.suites.fast.harnes is no setting, and is ignored. Did you mean harness?",
    ]


@pytest.mark.parametrize("rename", ['{ "^a" = "b" }', '[["^a", "b"]]', '["^a", "b"]'])
def test_renames_are_a_table_or_pairs(tmp_path, rename):
    settings = settings_in(tmp_path, f"[tool.paceline.suites.s]\nrename = {rename}")
    assert settings.suites["s"].read_options.renames == (("^a", "b"),)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('path = "../elsewhere"', r"suites\.s\.path: .*within the repository"),
        ('sources = ["/etc"]', r"suites\.s\.sources\[0\]: .*within the repository"),
        ('rename = { "(" = "" }', r"suites\.s\.rename\[0\]: .*unterminated"),
        ('format = "xml"', "choose from paceline, .*pytest-benchmark"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused_by_its_place(tmp_path, line, message):
    with pytest.raises(PacelineError, match=message):
        settings_in(tmp_path, f"[tool.paceline.suites.s]\n{line}")
