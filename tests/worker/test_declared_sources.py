"""What `sources` declares is laid over the base whole, and taken back where the base cannot use it."""

from tests.worker.test_ab_habits import COST, FILE, HEADER, changes, compare

HELPED = {FILE: "import helper\n" + HEADER + COST, "helper.py": ""}
NEEDS_THE_HEAD = {"lib.py": "COST = NEW = 3", "helper.py": "from lib import NEW"}


def declared(**fields):
    return {"paceline.toml": "[suites.own]\n" + "".join(f"{name} = {value!r}\n" for name, value in fields.items())}


def test_a_declared_helper_that_the_base_cannot_import_hides_nothing(tmp_path):
    suite = declared(harness="pytest", path="benchmarks", sources=["helper.py"], build="touch built")
    rows, notes = compare(tmp_path, HELPED | suite, NEEDS_THE_HEAD, "own", "--budget=0")
    assert changes(rows) == {"test_cost": 2}
    assert "so it is measured with its own" in notes


def test_a_source_that_the_head_renamed_is_not_built_twice_at_the_base(tmp_path):
    result = '{"name": "size", "unit": "B", "value": lib.COST * len(open("all").read())}'
    count = f"import json, lib\nprint(json.dumps([{result}]))"
    suite = declared(harness="command", build="cat cases/* > all", command="python count.py", sources=["cases/*.txt"])
    base, head = {"cases/old.txt": "case", "count.py": count} | suite, {"cases/new.txt": "case"}
    rows, _ = compare(tmp_path, base, head, "own", "--budget=0", removed=["cases/old.txt"])
    assert changes(rows) == {"size": 2}
