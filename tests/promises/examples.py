"""The examples that are what `paceline init` writes for a package with a pytest suite."""

from dataclasses import replace
from pathlib import Path

from paceline_worker.ci.scaffold import PLACEHOLDER, Workflow

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def generated():
    plain = Workflow(
        "github", "main", ["benchmarks"], ". pytest pytest-benchmark", {"pytest"}, False, PLACEHOLDER, None, None
    )
    served = replace(plain, url="https://paceline.example.org", project="web")
    names = [
        (plain, "github/benchmarks.yml", "github/forks.yml"),
        (served, "github/with-service.yml", "github/forks-with-service.yml"),
        (replace(served, forge="gitlab"), "gitlab/gitlab-ci.yml"),
        (replace(served, forge="gitea"), "gitea/benchmarks.yml"),
    ]
    texts = {}
    for workflow, *own in names:
        texts |= dict(zip(own, workflow.files(EXAMPLES).values(), strict=True))
    return {EXAMPLES / name: text for name, text in texts.items()}
