import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PATH = os.pathsep.join([f"{sys.prefix}/actionlint/bin", os.environ["PATH"]])


def test_actionlint_accepts_our_own_workflows():
    if not (actionlint := shutil.which("actionlint", path=PATH)):
        pytest.skip("actionlint is not installed")
    workflows = sorted((ROOT / ".github/workflows").iterdir())
    done = subprocess.run([actionlint, *workflows], env=os.environ | {"PATH": PATH}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
