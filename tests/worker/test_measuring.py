"""The parts of measuring, one by one."""

import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path

import pytest

from paceline.errors import PacelineError
from paceline.wire import MAX_ERROR, Identity
from paceline_worker.checkouts.sides import Side
from paceline_worker.checkouts.workspace import Setup
from paceline_worker.cluster.spread import NodeReport
from paceline_worker.declaration import Declaration
from paceline_worker.harnesses.python.definition import definition_hash
from paceline_worker.harnesses.suites import SuiteFinder
from paceline_worker.host.secrets import publishable, without_credentials
from paceline_worker.measuring.plan import Instruments, Plan, Stress
from paceline_worker.measuring.rounds import measure, open_rounds
from paceline_worker.results.out_files import plan_out_files
from tests.support.measuring import find_suite

FUNCTION = "def bench_add():\n    return Timer('x + x', globals={'x': ones(4)})\n"


@pytest.mark.parametrize(
    "same",
    [
        FUNCTION.replace(":\n", ":  # Why.\n\n"),
        FUNCTION.replace(":\n", ':\n    """Adds."""\n'),
        FUNCTION.replace("'x + x', ", '\n        "x+x  # Doubles.",\n        '),
    ],
)
def test_comments_docstrings_and_layout_leave_the_definition_alone(same):
    assert definition_hash(same, "x+x  # Doubles.") == definition_hash(FUNCTION, "x + x")


@pytest.mark.parametrize(("one", "other"), [("a # short", "a # " + "long" * 50), ('{"a": 1}', '{ "a" : 1 }')])
def test_editing_a_benchmarks_input_changes_the_definition_however_much_it_looks_like_code(one, other):
    function = "def bench_parse():\n    return Timer('parse(text)', globals={{'text': {!r}}})"
    assert len({definition_hash(function.format(text), "parse(text)") for text in (one, other)}) == 2


def test_definitions_are_those_that_the_first_release_stored():
    function = """def bench_add():
    for layout in ("channels-last", "x+y"):
        stmt = "x+x  # Doubles."
        yield Timer(stmt, setup="x=ones( 4 )", label="add  two", description=f"size: {layout} x")
"""
    assert definition_hash(function, "x+x  # Doubles.", "x=ones( 4 )", "") == "9753e7243b687183"


def test_editing_the_function_or_the_statement_changes_the_definition():
    variants = [(FUNCTION, "x + x"), (FUNCTION.replace("4", "5"), "x + x"), (FUNCTION, "x * 2"), (FUNCTION, "auto y;")]
    assert len({definition_hash(*variant) for variant in variants}) == len(variants)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("ADD", True),
        ("extra zero", True),
        ("add*zero", True),
        ("num_threads=4", True),
        ("add [num_threads=4, sub_label=extra zero]", True),
        ("bench_sums", True),
        ("num_threads=1", False),
        ("read", False),
        ("sub", False),
        ("a.d", False),
    ],
)
def test_a_pattern_looks_at_names_and_values_and_at_keys_only_when_it_names_one(pattern, expected):
    identity = Identity.of("add", {"sub_label": "extra zero", "num_threads": "4"}, "time")
    assert Plan([pattern]).matches(identity, "bench_sums") is expected


def test_a_folder_with_no_benchmarks_does_not_hide_the_bundled_suite_of_its_name(tmp_path):
    (tmp_path / "ops").mkdir()
    assert find_suite("ops", tmp_path).files[0].name == "ops.py"
    (tmp_path / "ops/mine.py").write_bytes(b"\xef\xbb\xbf" + FUNCTION.replace("\n", "\r\n").encode())
    assert find_suite("ops", tmp_path).files == (tmp_path / "ops/mine.py",)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["opz"], "bundled: .*ops"),
        (["empty"], "no Python file"),
        (["r.json"], "a suite is"),
        (["ops.py", "ops"], "both"),
    ],
)
def test_what_is_no_suite_is_refused(tmp_path, arguments, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "r.json").touch()
    (tmp_path / "ops.py").touch()
    with pytest.raises(PacelineError, match=message):
        SuiteFinder().find_all(arguments, [tmp_path], Path(), print)


def test_out_gives_each_suite_a_file_of_its_own(tmp_path):
    assert plan_out_files(f"{tmp_path}/r.json", ["a"]) == {"a": tmp_path / "r.json"}
    assert plan_out_files(f"{tmp_path}/r.json", ["a", "b"]) == {name: tmp_path / f"r.{name}.json" for name in "ab"}
    assert plan_out_files(f"{tmp_path}/new/", ["a"]) == {"a": tmp_path / "new/a.json"}


@pytest.mark.parametrize("out", ["suite.py", "suite.py/r.json"])
def test_an_out_that_cannot_or_must_not_be_written_is_refused_beforehand(tmp_path, out):
    (tmp_path / "suite.py").touch()
    with pytest.raises(PacelineError, match="--out"):
        plan_out_files(f"{tmp_path}/{out}", ["a"])


def test_a_long_error_keeps_both_ends_and_names_no_home():
    error = publishable(f"{Path.home()}/data {'x' * MAX_ERROR} cause")
    assert (error[:6], error[-5:], len(error) <= MAX_ERROR) == ("~/data", "cause", True)


@pytest.fixture
def bare_python(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    return tmp_path / "bare/bin/python"


def test_an_interpreter_without_torch_is_named_with_the_remedy(bare_python):
    with pytest.raises(PacelineError, match=r"bare/bin/python lacks: install"):
        measure([find_suite("ops", bare_python.parent)], [Side(python=str(bare_python))], Plan(), Setup(), NodeReport())


def test_an_interpreter_without_paceline_measures_with_a_checkout_first_on_its_path(tmp_path, bare_python):
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path / "bare"}))
    for entry in Path(find_spec("torch").origin).parents[1].iterdir():
        if "paceline" not in entry.name and entry.suffix != ".pth":
            (packages / entry.name).symlink_to(entry)
    for side in ("checkout", "suite"):
        (tmp_path / side).mkdir()
        (tmp_path / side / "library.py").write_text(f"SIDE = {side!r}")
    (tmp_path / "suite/s.py").write_text(
        "import importlib.util, library\nfrom torch.utils.benchmark import Timer\n"
        "assert not importlib.util.find_spec('paceline_worker')\n"
        "import paceline\n@paceline.instruments('memory')\n"
        "def bench_side():\n    return Timer('pass', label=library.SIDE)"
    )
    suite = find_suite("suite/s.py", tmp_path)
    side = Side(tmp_path / "checkout", python=str(bare_python), in_place=True)
    [file] = measure([suite], [side], Plan(rounds=1, seconds_each=0), Setup(), NodeReport()).files
    assert {(result.name, result.error) for result in file.results} == {("checkout", None)}


def test_a_declared_name_wins_over_a_path_which_wins_over_a_bundled_name(tmp_path):
    for file in ("ops/a.py", "other/b.py"):
        (tmp_path / file).parent.mkdir()
        (tmp_path / file).write_text(FUNCTION)
    finder = SuiteFinder({"ops": Declaration(path="other")})
    declared, path = (finder.find(name, [tmp_path], Path(), print) for name in ("ops", "./ops"))
    assert (declared.name, declared.argument, declared.files) == ("ops", "ops", (tmp_path / "other/b.py",))
    assert (path.name, path.argument, path.files) == ("ops", "./ops", (tmp_path / "ops/a.py",))


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({}, "suites.s: give its `path`, or its `command`"),
        ({"harness": "tiemr"}, "no harness 'tiemr': choose from .*timer"),
        ({"harness": "timer", "command": "make"}, "takes a `path`, and no `command`"),
        ({"path": "absent"}, "suites.s: absent: no such file or folder"),
    ],
)
def test_a_declaration_that_names_nothing_to_measure_is_refused(tmp_path, declared, message):
    with pytest.raises(PacelineError, match=message):
        SuiteFinder({"s": Declaration(**declared)}).find("s", [tmp_path], Path(), print)


def test_a_listing_counts_the_rows_that_instruments_may_add(tmp_path):
    (tmp_path / "test_a.py").write_text("def test_a(benchmark):\n    raise SystemExit('it must not run')")
    plan = Plan(instruments=Instruments(frozenset({"memory", "operators"}), Stress(2)))
    with open_rounds([find_suite("test_a.py", tmp_path)], [Side()], plan, Setup(), NodeReport()) as rounds:
        [selection] = rounds.listing()
        assert (list(selection.matching.values()), rounds.measurement().files) == ([1 + 3 + 1 + 3], [])


@pytest.mark.parametrize("prefix", ["pcl_", "pclp_"])
def test_no_kind_of_our_tokens_reaches_a_benchmark_under_any_name(monkeypatch, prefix):
    monkeypatch.setenv("INNOCENT", f"Bearer {prefix}{'x' * 43}")
    assert "INNOCENT" not in without_credentials()
