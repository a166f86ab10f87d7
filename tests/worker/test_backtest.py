import json

from click.testing import CliRunner

from paceline.cli import cli
from tests.support.runs import sha, steady_trunk

LEVELS = {"add": 1.0, "mul": 2.0, "sub": 3.0, "div": 4.0}


def test_a_backtest_tells_alarms_that_lasted_from_those_that_passed(sqlite_server):
    history = steady_trunk(LEVELS, 30) + steady_trunk(LEVELS | {"add": 1.5}, 8, start=30)
    history[20]["results"][1]["samples"] = [5.0]
    project = sqlite_server.project()
    project.upload(*history)

    replays = json.loads(CliRunner().invoke(cli, ["backtest", "--json"], env=project.env).stdout)["commits"]
    assert [replay["commit"] for replay in replays] == [sha(number) for number in reversed(range(38))]
    alarms = [(replay["commit"], replay["lasted"]) for replay in replays if replay["status"] == "regression"]
    assert alarms == [(sha(30), True), (sha(20), False)]

    report = CliRunner().invoke(cli, ["backtest", "--commits", "25"], env=project.env).stdout
    assert "Failed the gate on a regression: 2 (8.0%)" in report
    assert "probably false alarms: 1 (4.0%)" in report
    assert "cpu/default: sub" in report
