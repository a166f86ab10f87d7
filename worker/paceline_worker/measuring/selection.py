"""Which benchmarks `-k` selects."""

import re
from collections.abc import Sequence

from paceline.wire import Identity


def matches(patterns: Sequence[str], identity: Identity, function_name: str = "") -> bool:
    """Whether any pattern occurs in the benchmark's name or params; with no patterns, everything matches."""
    return not patterns or any(_matches(pattern, identity, function_name) for pattern in patterns)


def _matches(pattern: str, identity: Identity, function_name: str) -> bool:
    expression = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE | re.DOTALL)
    if pattern.startswith("bench_") and expression.fullmatch(function_name):
        return True
    # The params' keys count only when asked for: `read` must not select everything that has `num_threads`.
    text = str(identity) if "=" in pattern else " ".join([identity.name, *(value for _, value in identity.params)])
    return bool(expression.search(text))
