"""Adapts a pytest suite. The project's own pytest collects and runs the tests; we replace only its loop over them.

Each test that takes the `benchmark` fixture, or has pytest-codspeed's mark, is a group with one benchmark.
"""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable, Generator, Iterator
from typing import Any

import pytest

from . import cuda
from .errors import ExplainedError, FatalError, NotApplicableError, explain, reason_to_skip
from .pytest_fixture import BenchmarkFixture
from .server import Adapter, Offer
from .work import stated_work

_FIXTURES = {"benchmark", "codspeed_benchmark"}
_LOOKS_UP = re.compile(r"getfixturevalue\(.benchmark.\)")
_MARKS = ("benchmark", "codspeed_benchmark")
# Whatever the project's `addopts` say. Each belongs to pytest or to a plugin, which need not be installed.
_OVERRIDDEN_OPTIONS: dict[str, object] = {
    **dict.fromkeys(("benchmark_skip", "benchmark_disable", "benchmark_autosave", "benchmark_histogram"), False),
    **dict.fromkeys(("benchmark_save", "benchmark_json", "benchmark_compare", "benchmark_compare_fail"), None),
    **dict.fromkeys(("codspeed", "randomly_reorganize", "random_order_enabled", "forked", "usepdb"), False),
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "maxfail": 0,
    "reruns": 0,
}


def open_suite(serve: Callable[[Adapter], None], args: list[str], moved: list[str] | None) -> None:
    """`moved` is this side's folder, and the working tree that it stands for."""
    if int(pytest.__version__.partition(".")[0]) < 7:
        raise FatalError(f"it has pytest {pytest.__version__}, and measuring needs 7 or later")
    sys.argv[:] = ["pytest", *args]
    suite = _PytestSuite(serve, moved)
    status = pytest.main(args, plugins=[suite])
    if not suite.session:
        raise suite.early_error or ExplainedError(f"pytest ended with status {int(status)} before it ran any test")


class _PytestSuite:
    """Both the adapter, and the plugin by which pytest calls it."""

    forks = False

    def __init__(self, serve: Callable[[Adapter], None], moved: list[str] | None) -> None:
        self._serve, self._moved = serve, moved
        self.session: pytest.Session | None = None
        self.early_error: BaseException | None = None
        self.files: list[str] = []
        self._tests: dict[str, dict[str, pytest.Item]] = {}  # By file and id.
        self._uncollected: dict[str, Exception] = {}  # By file or folder.
        self._offer: Offer | None = None
        self._outcome: Exception | None = None  # Of the test that is running.
        self._fixture: BenchmarkFixture | None = None

    def collect(self, file: str) -> list[dict[str, Any]]:
        if file in self._uncollected:
            raise self._uncollected[file]
        tests = self._tests[file].items()
        return [{"key": key, "name": key, "source": _source_of(test), "listed": {"id": key}} for key, test in tests]

    def run(self, file: str, key: str, offer: Offer) -> None:
        assert self.session
        test, self._offer, self._outcome = self._tests[file][key], offer, None
        # We do not know the next test when this one ends. So fixtures of a wider scope stay, and go only now.
        try:
            self.session._setupstate.teardown_exact(test)
        except Exception as error:  # noqa: BLE001  It is no fault of this test's.
            print(explain(error), file=sys.stderr)
        if not _takes_fixture(test):
            # pytest-codspeed times the whole of such a test, with garbage collection off.
            fixture, run_test = BenchmarkFixture(test, offer, None, False, None), type(test).runtest
            test.runtest = lambda: fixture(run_test, test)  # type: ignore[method-assign]
        test.ihook.pytest_runtest_protocol(item=test, nextitem=test.parent)
        cuda.give_back_memory()
        notes, self._fixture = self._fixture and self._fixture.extra_info, None
        if self._outcome:
            raise self._outcome
        if work := stated_work(getattr(test, "function", None), notes):  # Tests often add these after measuring.
            offer({"is_afterword": True, "work": work}, None)

    def new_fixture(self, test: pytest.Item) -> BenchmarkFixture:
        assert self._offer
        mark = test.get_closest_marker("benchmark")
        options = mark.kwargs if mark else {}
        clock = options.get("timer") or getattr(test.config.getoption("benchmark_timer", None), "target", None)
        disables_gc = options.get("disable_gc", test.config.getoption("benchmark_disable_gc", False))
        # pytest-benchmark insists on its own class. Inheriting from it also supplies `weave`.
        theirs = getattr(sys.modules.get("pytest_benchmark.fixture"), "BenchmarkFixture", object)
        kind = type("BenchmarkFixture", (BenchmarkFixture, theirs), {})
        fixture: BenchmarkFixture = kind(test, self._offer, clock, not disables_gc, options.get("group"))
        self._fixture = fixture
        return fixture

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, Any, None]:
        self._keep_early_error((yield))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        for name, value in _OVERRIDDEN_OPTIONS.items():
            if getattr(config.option, name, None):
                setattr(config.option, name, value)
        self._keep_early_error((yield))

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        for mark in _MARKS:
            config.addinivalue_line("markers", f"{mark}: measure this test")
        config.pluginmanager.register(_Fixtures(self))  # The last plugin's fixtures win.

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.early_error = excinfo.value

    def pytest_exception_interact(self, call: pytest.CallInfo[Any], report: Any) -> None:
        if isinstance(report, pytest.CollectReport) and call.excinfo:
            error = call.excinfo.value
            self._uncollected[report.nodeid.partition("::")[0]] = _failure(getattr(error, "cause", None) or error)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            self._uncollected[report.nodeid.partition("::")[0]] = NotApplicableError(_reason_for_skip(report))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.session = session
        for test in filter(_is_benchmark, session.items):
            # An id may hold the path of a data file, which must be the same on both sides.
            key = test.nodeid.replace(self._moved[0], self._moved[1]) if self._moved else test.nodeid
            self._tests.setdefault(key.partition("::")[0], {})[key] = test
        self.files = list({**self._tests, **self._uncollected})
        self._serve(self)
        return True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report: pytest.TestReport = (yield).get_result()
        if self._outcome or report.passed:
            return
        if report.skipped:
            self._outcome = NotApplicableError(_reason_for_skip(report))
        elif call.excinfo and not isinstance(call.excinfo.value, pytest.FixtureLookupError):
            self._outcome = _failure(call.excinfo.value)
        else:  # A fixture that does not exist, or a strict `xfail` that passed.
            cause = getattr(report.longrepr, "errorstring", report.longreprtext).strip().partition("\n")[0]
            self._outcome = ExplainedError(cause)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """Keep pytest-timeout from counting the other side's turns. The parent has a time limit of its own."""
        return True

    def _keep_early_error(self, outcome: Any) -> None:
        error = outcome.excinfo[1] if outcome.excinfo else None
        if isinstance(error, pytest.UsageError):
            self.early_error = FatalError(f"pytest says: {str(error).strip()}")
        elif error:  # A conftest.py that cannot be imported, with the reason as its cause.
            self.early_error = _failure(error.__cause__ or error)


class _Fixtures:
    def __init__(self, suite: _PytestSuite) -> None:
        self._suite = suite

    @pytest.fixture
    def benchmark(self, request: pytest.FixtureRequest) -> Iterator[BenchmarkFixture]:
        fixture = self._suite.new_fixture(request.node)
        yield fixture
        fixture.clean_up()

    @pytest.fixture
    def codspeed_benchmark(self, benchmark: BenchmarkFixture) -> BenchmarkFixture:
        return benchmark


def _is_benchmark(test: pytest.Item) -> bool:
    return _takes_fixture(test) or any(map(test.get_closest_marker, _MARKS))


def _takes_fixture(test: pytest.Item) -> bool:
    names = getattr(test, "fixturenames", ())
    return not _FIXTURES.isdisjoint(names) or ("request" in names and bool(_LOOKS_UP.search(_source_of(test))))


def _source_of(test: Any) -> str:
    try:
        return inspect.getsource(test.function)
    except (AttributeError, OSError, TypeError):
        return ""


def _failure(error: BaseException) -> Exception:
    """An error of the suite's, worded to end with its cause in one line, or as a skip if it only needs a GPU."""
    if isinstance(error, pytest.Collector.CollectError) and error.__cause__:
        error = error.__cause__
    if reason := reason_to_skip(error):
        return NotApplicableError(reason)
    first, _, rest = str(error).strip().partition("\n")
    summary = f"\n{type(error).__name__}: {first}" if rest else ""  # pytest explains an assertion in further lines.
    return ExplainedError(explain(error) + summary)


def _reason_for_skip(report: pytest.TestReport | pytest.CollectReport) -> str:
    if hasattr(report, "wasxfail"):
        return f"it is expected to fail {report.wasxfail}".strip()
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
    return reason.removeprefix("Skipped: ")
