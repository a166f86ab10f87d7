"""One comparison of two commits whose true differences are known, by either method."""

import contextlib
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from scipy import stats

from paceline.policy import Policy
from paceline.stats.paired import FAMILY_WISE_ALPHA

HERE = Path(__file__).parent
NAMES = "add_small mul_large sum matmul softmax layer_norm conv2d index_select sort cat".split()  # noqa: SIM905
USUAL_REPEATS = 100
SLOWDOWNS = (3, 3, 3, 3, 5, 5, 5)  # In percent: that many more repetitions.
_START_UP = 4.0  # Seconds that two plain processes spend on importing torch.

Trial = dict[str, Any]


def choose_slowdowns(slowed: bool) -> dict[str, int]:
    chosen = dict(zip(random.sample(NAMES, len(SLOWDOWNS)), SLOWDOWNS, strict=True)) if slowed else {}
    return {name: chosen.get(name, 0) for name in NAMES}


def run_ab(slowdowns: dict[str, int], flags: Sequence[str] = ()) -> Trial:
    with _project(slowdowns) as folder, _neighbour():
        command = [sys.executable, "-m", "paceline", "ab", "HEAD~", "HEAD", "operations.py", "--json", "--no-upload"]
        environment = os.environ | {"PACELINE_CACHE": str(folder.with_name("cache"))}
        start = time.monotonic()
        done = subprocess.run([*command, *flags], cwd=folder, env=environment, capture_output=True, text=True)
        seconds = time.monotonic() - start
    if done.returncode not in (0, 1):
        raise RuntimeError(done.stderr)
    rows = json.loads(done.stdout)["rows"]
    return _trial("ab", seconds, slowdowns, {row["name"]: (row["verdict"], row["change"]) for row in rows})


def run_autorange(slowdowns: dict[str, int], seconds: float) -> Trial:
    """Judged as strictly as `ab` is: Mann-Whitney on the blocks, with the same false-alarm budget and floor."""
    each = max(0.2, (seconds - _START_UP) / 2 / len(NAMES))
    with _project(slowdowns) as folder, _neighbour():
        start, sides = time.monotonic(), []
        for revision in ("main~", "main"):
            _git(folder, "checkout", "--detach", revision)
            command = [sys.executable, "-P", str(HERE / "one_after_the_other.py"), str(folder), str(each)]
            sides.append(json.loads(subprocess.run(command, check=True, capture_output=True).stdout))
        seconds = time.monotonic() - start
    verdicts = {}
    for name in NAMES:
        base, head = (side[name] for side in sides)
        change = statistics.median(head) / statistics.median(base) - 1
        significant = stats.mannwhitneyu(head, base, alternative="greater").pvalue < FAMILY_WISE_ALPHA / len(NAMES)
        verdicts[name] = ("regression" if significant and change > Policy().floor else "unchanged", change)
    return _trial("autorange", seconds, slowdowns, verdicts)


def _trial(method: str, seconds: float, slowdowns: dict[str, int], verdicts: dict[str, tuple[str, float]]) -> Trial:
    rows = {
        name: {"slowdown": slowdowns[name], "verdict": verdict, "change": round(change, 5)}
        for name, (verdict, change) in verdicts.items()
    }
    return {"method": method, "seconds": round(seconds, 1), "load": round(os.getloadavg()[0], 1), "rows": rows}


@contextlib.contextmanager
def _project(slowdowns: dict[str, int]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "project")
        folder.mkdir()
        shutil.copy(HERE / "operations.py", folder)
        _git(folder, "init", "--initial-branch=main")
        for extra in (dict.fromkeys(NAMES, 0), slowdowns):
            (folder / "repeats.json").write_text(json.dumps({name: USUAL_REPEATS + extra[name] for name in NAMES}))
            _git(folder, "add", ".")
            _git(folder, "commit", "--allow-empty", "--no-gpg-sign", "--message", "Set the repeats")
        yield folder


def _git(folder: Path, *arguments: str) -> None:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


@contextlib.contextmanager
def _neighbour() -> Iterator[None]:
    command = [sys.executable, "-P", str(HERE / "neighbour.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield
