"""pytorch/rl's pull request 2627 changed only CI files."""

import csv

from paceline.policy import Policy
from paceline.verdicts import compare_files
from paceline.wire import ResultFile
from tests.support.reference import REFERENCE, needs

pytestmark = needs("torchrl-pr2627.csv")


def test_one_number_a_side_gives_no_regression():
    with (REFERENCE / "torchrl-pr2627.csv").open() as file:
        table = list(csv.DictReader(file))

    def side(column):
        results = [
            {"name": row["name"], "params": {"on": row["testbed"]}, "unit": "ops/s", "samples": [float(row[column])]}
            for row in table
        ]
        return ResultFile(results=results)

    counts = compare_files(side("ops_base"), side("ops_pr"), Policy()).counts
    assert sum(counts.values()) == 298
    assert "regression" not in counts
    assert counts["unchanged"] > 280
