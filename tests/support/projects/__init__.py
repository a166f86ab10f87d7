"""A small project for each harness, with the command by which its CI would run the tool without Paceline."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Project:
    files: dict[str, str]
    suite: str  # The argument of `run`, `ab` and `worker`.
    plain: str  # For the shell, at the top. It leaves the tool's own output in the file `output`.
    failed: set[str]  # The labels of the results that fail. Some tools leave those out of their output.
    steady: set[str]  # The labels of those whose values are the same in every run.
    output: str = "../output"  # A glob.
