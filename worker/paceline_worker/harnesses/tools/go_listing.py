"""Finding the benchmarks in a Go test binary. Sub-benchmarks are made by running code, so each is run once."""

import contextlib
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

from paceline.formats.go import OUTCOME
from paceline_worker.harnesses.tools.turns import literally
from paceline_worker.host.processes import Finished

Filter = Sequence[str]  # A regular expression for each level of a name.

_STARTED = re.compile(r"^Benchmark\S*$", re.MULTILINE)
_MEASURED = re.compile(r"(Benchmark\S*)\s+1((?:\s+[-+.\deE]+ \S+)+)$", re.MULTILINE)
# A count of iterations with no figures. After a panic, the process may print that and exit with 0 before it dies.
CUT_SHORT = re.compile(r"^(Benchmark\S*)\s+(?:0\s|\d+$)", re.MULTILINE)
_PACKAGE = re.compile(r"^pkg: (\S+)$", re.MULTILINE)
_FINISHED = re.compile(r"(?:PASS|FAIL)$", re.MULTILINE)
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|.", re.DOTALL)


@dataclass
class Survey:
    """What single iterations have shown of one test binary. Names are without the `-N` of GOMAXPROCS."""

    run: Callable[[str], Finished]  # Runs, verbosely and for one iteration, what a `-test.bench` expression selects.
    package: str = ""
    suffixes: set[str] = field(default_factory=set)  # The `-N` of the results; empty text for one processor.
    metrics: dict[str, int] = field(default_factory=dict)  # How many each measured benchmark has.
    failed: set[str] = field(default_factory=set)
    _skipped: set[str] = field(default_factory=set)
    _started: dict[str, None] = field(default_factory=dict)

    @property
    def benchmarks(self) -> list[str]:
        """Those that gave a result, were skipped or failed, less the parents that only pass a failure on."""
        failed = {name for name in self.failed if not any(other.startswith(f"{name}/") for other in self.failed)}
        return [name for name in self._started if name in self.metrics or name in failed or name in self._skipped]

    def explore(self, function: str, below: Filter) -> None:
        """Find one function's benchmarks, of those whose further levels match `below`."""
        self._explore([function], (), below)

    def _explore(self, path: Sequence[str], passed: Collection[str], below: Filter) -> None:
        """Run what lies under `path`, less the children that are `passed`. After a crash, go on behind its place."""
        levels = [*map(exactly, path), *below[len(path) - 1 :]]
        if passed:
            levels[len(path) : len(path) + 1] = [none_of(passed)]
        done = self.run("/".join(levels))
        text = done.stdout.decode(errors="replace")
        new = [name for name in _STARTED.findall(text) if name not in self._started]
        self._take(text, [name for name in new if _matches(below, name)])
        if not done.failure or _FINISHED.search(text):
            return
        # A panic lets the next benchmark begin before the process dies, so each that has no result may be the cause.
        leaves = [name for name in new if not any(other.startswith(f"{name}/") for other in new)]
        unexplained = [name for name in leaves if name not in self.metrics and name not in self._skipped]
        self.failed.update(unexplained if new else [self._deepest_parent(path)])
        last = new[-1].split("/") if new else []
        for depth in reversed(range(len(path), len(last))):
            seen = [name.split("/") for name in new]
            children = {name[depth] for name in seen if name[:depth] == last[:depth] and len(name) > depth}
            self._explore(last[:depth], children.union(passed if depth == len(path) else ()), below)

    def _take(self, text: str, started: Sequence[str]) -> None:
        self._started.update(dict.fromkeys(started))
        if package := _PACKAGE.search(text):
            self.package = package[1]
        running = ""
        for line in text.splitlines():
            if _STARTED.fullmatch(line):
                running = line
            elif (measured := _MEASURED.search(line)) and running and measured[1].startswith(running):
                self.suffixes.add(measured[1].removeprefix(running))
                self.metrics[running] = len(measured[2].split()) // 2
            elif running and CUT_SHORT.match(line):
                self.failed.add(running)
            elif ended := OUTCOME.search(line):
                (self.failed if ended[1] == "FAIL" else self._skipped).add(ended[2])

    def _deepest_parent(self, path: Sequence[str]) -> str:
        """The benchmark whose own code makes what lies under `path`. One call of `b.Run` may name several levels."""
        names = ("/".join(path[:depth]) for depth in range(len(path), 0, -1))
        name = next((name for name in names if name in self._started), path[0])
        self._started[name] = None
        return name


def exactly(level: str) -> str:
    return f"^{literally(level)}$"


def filters_in(expression: str) -> Iterator[Filter]:
    """The alternatives of a `-bench` flag. Go splits it at each `|` and `/` that is outside brackets."""
    levels, depth = [""], 0
    for token in _TOKEN.findall(expression):
        depth += {"(": 1, ")": -1}.get(token, 0)
        if token == "|" and not depth:
            yield levels
            levels = [""]
        elif token == "/" and not depth:
            levels.append("")
        else:
            levels[-1] += token
    yield levels


def _matches(below: Filter, name: str) -> bool:
    """Whether the user's filter selects a name, for when ours had to replace it."""
    with contextlib.suppress(re.error):  # Go knows a few forms that Python does not.
        return all(re.search(wanted, level) for wanted, level in zip(below, name.split("/")[1:], strict=False))
    return True


def none_of(names: Collection[str]) -> str:
    """An expression for every text but these. Go's have no negation, so it spells out where a text may depart."""
    prefixes = {name[:length] for name in names for length in range(len(name) + 1)}
    departures = []
    for prefix in sorted(prefixes):
        following = sorted({name[len(prefix)] for name in names if name.startswith(prefix) and name != prefix})
        other = "[^" + "".join(f"\\x{{{ord(letter):x}}}" for letter in following) + "]" if following else "."
        departures.append(literally(prefix) + (other if prefix in names else f"(?:{other}|$)"))
    return f"^(?:{'|'.join(departures)})"
