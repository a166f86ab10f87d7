"""A hash of a benchmark's own code, by which a comparison tells an edited benchmark from a slower one."""

import ast
import hashlib
import json
import re
import textwrap
import warnings

# A further point of a grid is a new series, and a further instrument a new metric: neither edits the others.
_NEUTRAL_DECORATOR = re.compile(r"(paceline\.)?(grid|devices|instruments)\(|(pytest\.)?mark\.")


def definition_hash(*code: str) -> str:
    """Equal for pieces of code that differ only in comments, docstrings and layout."""
    with warnings.catch_warnings(action="ignore"):  # Parsing warns of the likes of a stray backslash.
        canonical = [_canonical(piece) for piece in code]
    return hashlib.sha256(json.dumps(canonical).encode()).hexdigest()[:16]


def _canonical(code: str) -> str:
    try:
        # Dedenting a nested function would also change its multi-line strings.
        tree = ast.parse(f"if True:\n{code}" if code[:1] in (" ", "\t") else code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # C++, or a string that is no code at all.
        return code
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = [one for one in node.decorator_list if not _NEUTRAL_DECORATOR.match(ast.unparse(one))]
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node) is not None:
            del node.body[0]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            # A Timer's `stmt` and `setup` are strings within the function, with comments of their own.
            node.value = _canonical(textwrap.dedent(node.value)) or node.value
    return ast.unparse(tree)  # Unlike `ast.dump`, this does not gain fields with each version of Python.
