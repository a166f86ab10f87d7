"""The programs that tests/install-programs.sh has put in the environment, or that the system has."""

import os
import shutil
import sys

import pytest

_FOLDERS = [f"{sys.prefix}/{name}/bin" for name in ("actionlint", "act", "gitea", "gitlab-ci-local")]
PATH = os.pathsep.join([f"{sys.prefix}/bin", os.environ["PATH"], *_FOLDERS, "/usr/sbin"])
NOT_ROOT = "nobody" if os.geteuid() == 0 else None  # Servers refuse to run as root.


def program(name: str) -> str:
    return shutil.which(name, path=PATH) or pytest.skip(f"{name} is not installed")
