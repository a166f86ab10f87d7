import subprocess
import sys

import pytest

from tests.support.reference import FORMATS, needs, real_files

pytestmark = needs("formats/expected.jsonl")


@real_files(lambda expected: expected["format"] == "pytest-benchmark")
def test_an_uploaded_pytest_benchmark_file_shows_its_medians(expected, sqlite_server, tmp_path):
    project = sqlite_server.project()
    flags = ["--commit", "aaa", "--branch", "main", "--testbed", "cpu"]
    command = [sys.executable, "-m", "paceline", "upload", FORMATS / expected["file"], *flags]
    subprocess.run(command, env=project.env, cwd=tmp_path, check=True)
    for spot in expected["spot"]:
        (series,) = project.get("/history", name=spot["name"], testbed="cpu")["series"]
        assert [point["value"] for point in series["points"]] == [pytest.approx(spot["seconds"], rel=1e-6, abs=0)]
