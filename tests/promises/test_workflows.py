"""Our own workflows, the action and the examples, as far as reading them tells. tests/ci runs them."""

import configparser
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.promises.examples import EXAMPLES, generated
from tests.support.programs import PATH, program

ROOT = Path(__file__).parents[2]
WORKFLOWS = [
    *(EXAMPLES / "github").iterdir(),
    EXAMPLES / "gitea/benchmarks.yml",
    EXAMPLES / "workers/github-actions.yml",
]


def passes(*command, cwd=ROOT):
    done = subprocess.run(command, cwd=cwd, env=os.environ | {"PATH": PATH}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_linters_accept_our_own_workflows_and_scripts():
    passes(program("actionlint"), *sorted((ROOT / ".github/workflows").iterdir()))
    passes(program("shellcheck"), "action.sh", "tests/install-programs.sh", "examples/workers/slurm.sbatch")


def test_actionlint_accepts_the_examples_and_their_use_of_the_action(tmp_path):
    (tmp_path / ".git").mkdir()
    (workflows := tmp_path / ".github/workflows").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    for number, example in enumerate(WORKFLOWS):
        (workflows / f"{number}.yml").write_text(
            example.read_text().replace("uses: your-org/paceline@v0.2", "uses: ./")
        )
    # actionlint reads no action's steps, so they are checked as those of a workflow with the same inputs.
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    trigger = {"workflow_call": {"inputs": {name: {"type": "string"} for name in action["inputs"]}}}
    job = {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}
    (workflows / "steps.yml").write_text(yaml.safe_dump({"on": trigger, "jobs": {"action": job}}))
    passes(program("actionlint"), cwd=tmp_path)


def test_the_examples_are_what_init_writes():
    """If not, run `make reference`."""
    assert {path: path.read_text() for path in generated()} == generated()


def test_the_examples_agree_on_testbed_suite_and_the_workflows_name():
    ours = [path for path in [*WORKFLOWS, EXAMPLES / "gitlab/gitlab-ci.yml"] if path.name != "paceline-itself.yml"]
    text = "".join(path.read_text() for path in ours)
    assert set(re.findall(r"(?:testbed:|TESTBED:|--testbed) (\w+)", text)) == {"cpu"}
    assert set(re.findall(r"(?:suites?:|paceline worker) (\w+)", text)) == {"benchmarks"}
    followed = set(re.findall(r"workflows: \[(.+)\]", text))
    assert followed == {
        yaml.safe_load(path.read_text())["name"] for path in ours if "pull_request:" in path.read_text()
    }


def test_the_workflow_without_the_action_needs_no_artifacts():
    assert re.findall(r"uses: ([\w/-]+)", (EXAMPLES / "gitea/benchmarks.yml").read_text()) == [
        "actions/checkout",
        "actions/setup-python",
    ]


def test_the_gitlab_example_makes_one_pipeline_for_a_merge_request():
    rules = yaml.safe_load((EXAMPLES / "gitlab/gitlab-ci.yml").read_text())["workflow"]["rules"]
    assert [rule.get("when") for rule in rules] == [None, "never", "always"]
    assert ("merge_request_event" in rules[0]["if"], "$CI_OPEN_MERGE_REQUESTS" in rules[1]["if"]) == (True, True)


def test_the_systemd_unit_may_run_its_builds_and_locks_in_a_folder_for_all():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(EXAMPLES / "workers/paceline-worker.service")
    service = unit["Service"]
    variables = dict(pair.split("=") for pair in service["Environment"].split())
    _, folder, mode, *_ = (EXAMPLES / "workers/paceline-locks.conf").read_text().splitlines()[-1].split()
    assert (variables["PACELINE_LOCKS"], service["ReadWritePaths"], mode) == (folder, folder, "1777")
    assert variables["PACELINE_CACHE"] in service["ExecPaths"].split()


def test_the_gpu_workers_image_can_have_another_torch():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert services["worker-gpu"]["build"]["args"]["TORCH_INDEX"] == "${TORCH_GPU_INDEX:-}"


@pytest.mark.parametrize(
    ("file", "needed"),
    [
        ("Dockerfile", r"apt-get install .*g\+\+ git openssh-client valgrind"),
        ("examples/workers/slurm.sbatch", "#SBATCH --mem=0"),
        ("examples/workers/github-actions.yml", "can use sudo"),
        ("examples/gitlab/gitlab-ci.yml", "masked and not protected"),
        ("docs/ci.md", "Enterprise Server"),
    ],
)
def test_what_a_platform_needs_and_nothing_here_can_try_is_kept(file, needed):
    assert re.search(needed, (ROOT / file).read_text())
