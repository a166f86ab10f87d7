"""Callgrind's counts by function: reading its dumps, and naming functions so that two builds agree."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from paceline.profiles import largest

INSTRUCTIONS = "instructions"  # The metric, and its unit.

_LONGEST_NAME = 200  # Templates reach thousands of characters.
_COST_LINE = re.compile(r"[-+*\d]\S* (\d+)")
# Recursion depths, and the marks that compilers put on their copies of a function.
_VARIANT = re.compile(
    r"'\d+$| \[clone [^\]]*\]|\.(?:isra|part|constprop|lto_priv|llvm|cold|localalias)\b[.\d]*|@@?\S+$"
)
_ANNOTATED = re.compile(r"(?:[^:\s]*:(?!:))?(.*?)(?: \[([^\]]*/[^\]]*|\?\?\?)\])?", re.DOTALL)


def standard_name(function: str, library: str) -> str:
    """A name on which two builds agree, free of paths and addresses. A library's unnamed functions share one."""
    if function.startswith("0x") or function == "???":
        return f"(unnamed in {PurePosixPath(library).name.partition('.')[0] or 'generated code'})"
    name = _VARIANT.sub("", function)
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def standard_name_of_annotated(line: str) -> str:
    """The same for `file:function [library]`, as callgrind_annotate, and so torch, writes it."""
    parts = _ANNOTATED.fullmatch(line.strip())
    assert parts
    return standard_name(parts[1], parts[2] or "")


def read_dump(lines: Iterable[str]) -> Counter[str]:
    """Each function's own instructions, from a dump that was written with --compress-strings=no."""
    counts: Counter[str] = Counter()
    library = function = ""
    is_a_call = False
    for line in lines:
        key, _, value = line.rstrip("\n").partition("=")
        if key == "ob":
            library = value
        elif key == "fn":
            function = standard_name(value, library)
        elif not is_a_call and (cost := _COST_LINE.match(line)):
            counts[function] += int(cost[1])
        is_a_call = key == "calls"  # The next line is the callee's cost, which it also reports itself.
    return counts


def per_iteration(block: Mapping[str, int], overhead: Mapping[str, int], number: int) -> tuple[float, dict[str, float]]:
    """The instructions of one iteration, and the costliest functions' shares of them."""
    total = max(0, sum(block.values()) - sum(overhead.values())) / number
    shares = {name: share for name, count in block.items() if (share := (count - overhead.get(name, 0)) / number) > 0}
    return total, {name: shares[name] for name in largest(shares)}
