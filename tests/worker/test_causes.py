"""`paceline ab` explains real slowdowns, with the real profilers. Each is several-fold, so no noise can hide it."""

import json
import textwrap
from collections import Counter
from types import SimpleNamespace

import pytest

from paceline.causes.profile import Profile
from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.profiling import py_spy
from paceline_worker.profiling.loop_samples import LoopSamples
from paceline_worker.profiling.python_frames import PythonFrames
from tests.support.git import ScratchRepository
from tests.support.measuring import paceline, results_in, run_suite, write_files

LIBRARY = """\
import time
import torch

def check(key):
    return sum(ord(letter) for letter in key * 20)

class Table:
    def __init__(self, keys):
        self.keys = list(keys)
        check("one")

def index(keys):
    return set(keys)

def find(known):
    return -1 in known

def step(count=[0]):
    count[0] += 1
    return sum(range(2000))

def project(x):
    y = x + 1
    return y.sum()
"""
EDITS = {
    "import time\n": '"""Every line moves."""\n\nimport time\n',
    '        check("one")\n': "        for key in keys:\n            check(key)\n",
    "set(keys)": "list(keys)",
    "    count[0] += 1\n": "    count[0] += 1\n    if count[0] % 50 == 0:\n        time.sleep(0.02)\n",
    "x + 1": "x.double() @ x.double()",
}
TESTS = """
import torch, library

def test_index(benchmark):
    benchmark(library.find, library.index(range(5000)))

def test_table(benchmark):
    benchmark(library.Table, [str(n) for n in range(50)])

def test_step(benchmark):
    benchmark(library.step)

def test_project(benchmark):
    torch.set_num_threads(1)
    benchmark(library.project, torch.ones(200, 200))
"""


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    repository = ScratchRepository.create(tmp_path_factory.mktemp("causes") / "repository")
    repository.commit("Base", {"library.py": LIBRARY, "benchmarks/test_all.py": TESTS})
    head = LIBRARY
    for old, new in EDITS.items():
        head = head.replace(old, new)
    repository.commit("Head", {"library.py": head})
    done = paceline(repository.folder, "ab", "HEAD~", "HEAD", "benchmarks", "--json", "--out=../out.json")
    assert done.returncode == 1, done.stderr
    rows = {row["name"].partition("::test_")[2]: row for row in json.loads(done.stdout)["rows"]}
    return SimpleNamespace(rows=rows, lines=["", *head.splitlines()], out=repository.folder.parent / "out.json")


@pytest.mark.parametrize(
    ("benchmark_name", "function", "text"),
    [
        ("table", "Table.__init__", "check(key)"),
        ("index", "index", "list(keys)"),
        ("step", "step", "time.sleep"),
        ("project", "project", "x.double()"),
    ],
)
def test_the_first_cause_is_the_edited_line(explained, benchmark_name, function, text):
    cause = explained.rows[benchmark_name]["causes"][0]
    assert (cause["function"], cause["file"], cause["changed"]) == (function, "library.py", True)
    assert text in explained.lines[cause["line"]]
    assert cause["share"] > 0.7


def test_an_untouched_callee_has_its_exact_calls(explained):
    callee = explained.rows["table"]["causes"][0]["callee"]
    assert (callee["function"], callee["calls"]) == ("check", [1, 50])


def test_an_edit_that_only_the_setup_runs_is_named_as_indirect(explained):
    cause = explained.rows["index"]["causes"][0]
    assert (cause["indirect"], cause["callee"]["function"]) == (True, "find")


def test_an_operator_has_its_dtypes_and_shapes(explained):
    callee = explained.rows["project"]["causes"][0]["callee"]
    assert (callee["function"], callee["calls"]) == ("aten::matmul(float64[200, 200], float64[200, 200])", [0, 1])


def test_each_sides_profile_adds_up_to_its_measured_time_and_holds_none_of_the_tool(explained):
    for name, result in results_in(explained.out).items():
        row = explained.rows[name.partition("::test_")[2]]
        for side, seconds in ((result, row["head"]), (result.baseline, row["base"])):
            profile = Profile.attached_to(side)
            assert profile.seconds == pytest.approx(seconds, rel=1e-3)
            assert not any("pytest" in (function.file or "") for function in profile.functions)


def test_a_run_profiles_a_timers_statement_and_not_its_setup(tmp_path):
    body = """
        def work():
            return sum(range(5000))
        def prepare():
            time.sleep(0.01)
        @paceline.instruments("profile")
        def bench_profiled():
            return Timer("work()", "prepare()", globals=globals(), label="profiled")
        def bench_plain():
            return Timer("work()", globals=globals(), label="plain")
    """
    results = run_suite(tmp_path, body).results
    names = {function.name for function in Profile.attached_to(results["profiled"]).functions}
    assert ("work" in names, "prepare" in names) == (True, False)
    assert (results["profiled"].causes, results["plain"].attachments) == (None, None)


def test_a_sample_that_joins_the_setups_callee_to_the_loop_is_dropped():
    setup, loop = ("<timeit>", 3, "inner"), ("<timeit>", 6, "inner")
    work, prepare, shared, generate = (("b.py", 1, name) for name in ("work", "prepare", "shared", "generate"))
    stacks = {(loop, work): 200, (loop, prepare): 1, (setup, prepare): 40}
    stacks |= {(loop, shared): 2, (setup, shared): 90, (loop, generate): 50, (setup, generate): 1}
    sampled = LoopSamples.of(Counter(stacks), "<timeit>", 5, 8)
    kept = sampled.without_setup({("b.py", "work"), ("b.py", "Model.shared")})
    assert kept == {(work,): 200, (shared,): 2, (generate,): 50}


BEFORE = """\
    LIMIT = 1
    class Box:
        @cache
        def size(self):
            return 1
        def outer(self):
            def inner():
                return [n for n in range(3)]
            return inner
        def tidy(self):
            return (1 +
                    2)
"""
AFTER = """\
    import os
    LIMIT = 2
    class Box:
        def size(self):
            return 1
        def outer(self):
            '''Documented.'''
            def inner():
                # Longer.
                return [n for n in range(30)]
            return inner
        def tidy(self):
            return 1 + 2
"""


def frames_of(tmp_path, before, after):
    write_files(tmp_path, {"base/lib.py": before, "head/lib.py": after})
    return PythonFrames([Workspace("python", tmp_path / side) for side in ("base", "head")]), f"{tmp_path}/head/lib.py"


def test_only_edited_code_counts_as_changed(tmp_path):
    frames, file = frames_of(tmp_path, BEFORE, AFTER)
    edits = {function.name: function.edits for function in frames.edited_functions(1, file)}
    assert edits == {"<module>": ((1, 3),), "Box.size": ((4, 4),), "Box.outer.inner": ((10, 11),)}
    frames, file = frames_of(tmp_path, BEFORE, "import os\n" + textwrap.dedent(BEFORE))
    assert frames.edited_functions(1, file) == []


def test_frames_are_named_by_their_source(tmp_path):
    frames, file = frames_of(tmp_path, BEFORE, AFTER)
    library = "/env/lib/python3.11/site-packages/numpy/core.py"
    raw = [(file, 8, "outer"), (file, 10, "inner"), (file, 10, "<listcomp>"), (library, 3, "a.<locals>.b")]
    assert [frame.function.key for frame in frames.stack(1, raw)] == [
        ("lib.py", "Box.outer"),
        ("lib.py", "Box.outer.inner"),
        ("numpy/core.py", "a.b"),
    ]


def test_a_misread_sample_is_left_out(tmp_path):
    frames = [{"file": "a.py", "line": line, "name": "f"} for line in (3, 3736645152, -1)]
    recorded = {"shared": {"frames": frames}, "profiles": [{"samples": [[0], [0, 1], [2], [0]]}]}
    (tmp_path / "out").write_text(json.dumps(recorded))
    assert py_spy.read_stacks(tmp_path / "out") == {(("a.py", 3, "f"),): 2}


@pytest.mark.slow
def test_a_moved_file_a_generator_and_odd_paths_do_not_mislead(tmp_path):
    library = """def hot():
    return sum(range(20_000))
def rows():
    yield from range(200)
def total():
    return hot() + sum(1 for _ in rows())
"""
    test = """import os, sys
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "lib"))
from front import total
exec(compile("def call():\\n    return total()", "caf\\udce9.py", "exec"))
def test_total(benchmark):
    benchmark(call)
"""
    repository = ScratchRepository.create(tmp_path)
    repository.commit("Base", {"lib/old.py": library, "lib/front.py": "from old import *", "bench/test_a.py": test})
    repository.git("rm", "lib/old.py")
    head = library.replace("range(200)", "range(30_000)").replace("return hot()", "return 0 + hot()")
    repository.commit("Head", {"lib/new.py": head, "lib/front.py": "from new import *"})
    done = paceline(tmp_path, "ab", "HEAD~", "HEAD", "bench", "--json")
    causes = {cause["function"]: cause for cause in json.loads(done.stdout)["rows"][0]["causes"]}
    assert "hot" not in causes
    assert [causes["rows"][field] for field in ("file", "line", "calls")] == ["lib/new.py", 4, None]
