"""Running suites through the command line, as a user does."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

from paceline.wire import ResultFile
from paceline_worker.harnesses.suites import SuiteFinder

QUICK = ["--processes=1", "--budget=0", "--min-samples=2"]
# A clock that measured code winds on by itself, so that no noise enters.
CLOCK = """
NOW = [0.0]
def now():
    return NOW[0]
def spend(milliseconds):
    NOW[0] += milliseconds / 1000
    return milliseconds
"""
HEADER = "import os, threading, time, torch, paceline\nfrom torch.utils.benchmark import Timer\n"


def suite_text(body):
    return HEADER + textwrap.dedent(body)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def find_suite(argument, top):
    return SuiteFinder().find(argument, [top], Path(), print)


def paceline(folder, *arguments, **variables):
    ambient = {key: value for key, value in os.environ.items() if not key.startswith(("PACELINE_", "GITHUB_", "CI_"))}
    command = [sys.executable, "-m", "paceline", *arguments]
    return subprocess.run(command, cwd=folder, env=ambient | variables, capture_output=True, text=True)


def results_in(path):
    """By label, as the terminal shows it, less the usual number of threads."""
    results = ResultFile.model_validate_json(path.read_bytes()).results
    labels = (
        str(one.identity).replace(" [num_threads=1]", "").replace("num_threads=1, ", "").replace(", num_threads=1", "")
        for one in results
    )
    return dict(zip(labels, results, strict=True))


def run_suite(folder, body, *arguments, **variables):
    (folder / "suite.py").write_text(suite_text(body))
    done = paceline(folder, "run", "suite.py", *QUICK, "--out=out.json", *arguments, **variables)
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(out=done.stdout, notes=done.stderr, results=results_in(folder / "out.json"))
