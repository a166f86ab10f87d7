"""Regressions to plant: some written for their place, and some that fit any function, placed and sized by lot."""

import ast
import cProfile
import inspect
import random
import textwrap
import timeit
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import NamedTuple

from benchmarks.causes import workloads

LIBRARIES = {
    "jinja2": ("compile", "render"),
    "markdown_it": ("render",),
    "networkx": ("paths", "components", "clustering"),
}
_DECOYS = 3
_LEAST_SECONDS = 4e-6  # That a plant adds to each call of its function.
_TRIAL_SIZE = 50
_HELPERS = """
import copy as _copy, itertools as _itertools, logging as _logging, time as _time
_steps = _itertools.count()
def _validate(count):
    return all(isinstance(each, int) for each in range(count))
"""
_ANYWHERE = {
    "a loop": "for _each in range({n}): _each += 1",
    "a builtin": "sorted(range({n}), reverse=True)",
    "a new helper": "_validate({n})",
    "a library call": "_copy.deepcopy([0] * {n})",
    "exceptions": "for _each in range({n}):\n    try: {{}}[_each]\n    except KeyError: pass",
    "eager logging": "_logging.getLogger(__name__).debug(f'{{list(range({n}))}}')",
    "a rare stall": "if next(_steps) % {period} == 0: _time.sleep({stall})",
}


class Site(NamedTuple):
    file: str  # From the folder that holds the library.
    function: str  # Qualified.


@dataclass(frozen=True)
class Plant:
    kind: str
    workload: str
    site: Site
    new: str
    old: str | None = None  # The function's text that `new` replaces. Without it, `new` becomes its first statement.

    @property
    def library(self) -> str:
        return self.site.file.partition("/")[0]


_JINJA, _RULER, _WEIGHTED = (
    "jinja2/environment.py",
    "markdown_it/ruler.py",
    "networkx/algorithms/shortest_paths/weighted.py",
)
WRITTEN = (
    Plant("a cache ignored", "compile", Site("jinja2/lexer.py", "get_lexer"), "_lexer_cache.clear(); re.purge()"),
    Plant("a callee called again", "compile", Site(_JINJA, "Environment._parse"), "Parser(self, source).parse()"),
    Plant("a cache ignored", "render", Site(_JINJA, "Environment._load_template"), "self.cache.clear()"),
    Plant("a setting", "render", Site(_JINJA, "Environment.__init__"), "cache_size = 0"),
    Plant("a cache ignored", "render", Site(_RULER, "Ruler.getRules"), "self.__cache__ = None"),
    Plant(
        "a callee called again",
        "render",
        Site("markdown_it/parser_block.py", "ParserBlock.parse"),
        "[StateBlock(src, md, env, []) for _ in range(10)]",
    ),
    Plant(
        "a pattern compiled each time",
        "render",
        Site("markdown_it/rules_inline/text.py", "text"),
        "(re := __import__('re')).compile('[' + re.escape(''.join(sorted('\\n!#$%&*+-:<=>@[\\\\]^_`{}~'))) + ']')",
        "state.md.inline.terminator_re",
    ),
    Plant(
        "a defensive copy", "render", Site("markdown_it/token.py", "Token.attrItems"), "[self.as_dict() for _ in 'ab']"
    ),
    Plant("a defensive copy", "paths", Site(_WEIGHTED, "multi_source_dijkstra"), "G = G.copy()"),
    Plant(
        "sorting in a loop", "paths", Site(_WEIGHTED, "_dijkstra_multisource"), "fringe.sort() or heappop(", "heappop("
    ),
    Plant(
        "a quadratic union",
        "components",
        Site("networkx/algorithms/components/connected.py", "connected_components"),
        "seen = seen | c",
        "seen.update(c)",
    ),
    Plant(
        "a slower closure",
        "paths",
        Site(_WEIGHTED, "_weight_function"),
        "data: float(dict(data).get(weight, 1))",
        "data: data.get(weight, 1)",
    ),
)


def drawn(lot: random.Random) -> Iterator[Plant]:
    """Each kind once in each library, in one of the functions that a workload runs, to cost 15% to 60%."""
    for library, names in LIBRARIES.items():
        for kind, statement in _ANYWHERE.items():
            workload, slowdown = lot.choice(names), lot.uniform(0.15, 0.6)
            seconds, calls = _survey(library, workload)
            site = lot.choice([site for site, count in calls.items() if seconds * slowdown / count > _LEAST_SECONDS])
            extra = seconds * slowdown / calls[site]
            sizes = {"n": _size_for(statement, extra), "period": 20 * calls[site], "stall": 20 * seconds * slowdown}
            yield Plant(kind, workload, site, statement.format(**sizes))


def decoys(plant: Plant, lot: random.Random) -> list[Plant]:
    """Harmless edits of other functions that the workload runs, as a real pull request has."""
    others = [site for site in _survey(plant.library, plant.workload)[1] if site != plant.site]
    return [Plant("harmless", plant.workload, site, "_unused = None") for site in lot.sample(others, _DECOYS)]


def apply(plants: Sequence[Plant], folder: Path) -> None:
    """Every line of an edited file moves, too."""
    for plant in plants:
        path = folder / plant.site.file
        lines = path.read_text().splitlines(keepends=True)
        function = _definition(ast.parse("".join(lines)), plant.site.function)
        if plant.old:
            span = slice(function.body[0].lineno - 1, function.end_lineno)
            before, found, after = "".join(lines[span]).rpartition(plant.old)
            if not found:
                raise LookupError(f"{plant.site} lacks {plant.old!r}: install the versions in constraints.txt")
            lines[span] = [before + plant.new + after]
        else:
            first = function.body[bool(ast.get_docstring(function)) and len(function.body) > 1]
            line = min(node.lineno for node in [first, *getattr(first, "decorator_list", ())])
            lines.insert(line - 1, textwrap.indent(plant.new, " " * first.col_offset) + "\n")
        needs_helpers = any(f"_{name}" in plant.new for name in ("copy.", "logging.", "steps", "validate("))
        path.write_text("# Edited.\n" + "".join(lines) + _HELPERS * needs_helpers)


def _definition(tree: ast.AST, name: str) -> ast.FunctionDef:
    for part in name.split("."):
        tree = [node for node in ast.iter_child_nodes(tree) if getattr(node, "name", None) == part][-1]
    assert isinstance(tree, ast.FunctionDef)
    return tree


def _survey(library: str, workload: str) -> tuple[float, dict[Site, int]]:
    """The seconds of a call, and the calls of each plain function of the library in it."""
    call = getattr(workloads, f"{library}_{workload}")()
    seconds = min(timeit.repeat(call, number=1, repeat=30))
    with cProfile.Profile() as counter:
        call()
    calls = {}
    for entry in counter.getstats():
        if isinstance(code := entry.code, CodeType) and not code.co_flags & inspect.CO_GENERATOR:
            _, found, file = code.co_filename.rpartition(f"/{library}/")
            if found and "<" not in code.co_qualname:
                calls[Site(f"{library}/{file}", code.co_qualname)] = entry.callcount
    return seconds, dict(sorted(calls.items()))


def _size_for(statement: str, seconds: float) -> int:
    if "{n}" not in statement:
        return 0
    one, many = (
        min(timeit.repeat(statement.format(n=n), _HELPERS, number=20, repeat=20)) / 20 for n in (1, 1 + _TRIAL_SIZE)
    )
    return max(1, round(1 + _TRIAL_SIZE * (seconds - one) / (many - one)))
