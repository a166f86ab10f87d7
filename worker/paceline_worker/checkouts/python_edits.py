"""What an edit of a Python file changes: only what some functions do when called, or what importing it does."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

_Def = ast.FunctionDef | ast.AsyncFunctionDef
_PLAIN_DECORATOR = re.compile(r"(\w+\.)?(property|cached_property|staticmethod|classmethod|setter|abstractmethod)")


class Function(NamedTuple):
    name: str
    first_line: int
    last_line: int


@dataclass(frozen=True)
class PythonEdit:
    functions: tuple[list[Function], list[Function]]  # Those that differ, in the base's file and in the head's.
    changes_import: bool  # Anything else differs: a constant, a decorator, a base class.

    @classmethod
    def of(cls, base: bytes, head: bytes) -> Self:
        """Comments, docstrings and layout are no difference."""
        try:
            old, new = _Outline(base), _Outline(head)
        except (SyntaxError, ValueError, RecursionError):
            return cls(([], []), changes_import=True)
        changed = {name for name in {*old.functions, *new.functions} if old.code_of(name) != new.code_of(name)}
        return cls((old.spans(changed), new.spans(changed)), old.statements != new.statements)


class _Outline:
    """A module as its outermost functions, by qualified name, and the statements around them."""

    def __init__(self, source: bytes) -> None:
        with warnings.catch_warnings(action="ignore"):
            self._tree = ast.parse(source)
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Module | ast.ClassDef | _Def) and ast.get_docstring(node) is not None:
                del node.body[0]
        self.functions: dict[str, list[_Def]] = {}
        self.statements = list(self._go_through(self._tree, ""))

    def code_of(self, name: str) -> list[str]:
        return [ast.dump(function) for function in self.functions.get(name, ())]

    def spans(self, names: set[str]) -> list[Function]:
        return [
            Function(one.name, min(part.lineno for part in [one, *one.decorator_list]), one.end_lineno or one.lineno)
            for name in sorted(names)
            for one in self.functions.get(name, ())
        ]

    def _go_through(self, node: ast.AST, scope: str) -> Iterator[str]:
        """What importing runs, as text. The functions are collected on the way."""
        for field, value in ast.iter_fields(node):
            for part in value if isinstance(value, list) else [value]:
                if isinstance(part, _Def):
                    self.functions.setdefault(scope + part.name, []).append(part)
                    if run_at_import := _run_at_definition(part):
                        yield f"{scope}{part.name} {run_at_import}"
                elif isinstance(part, ast.ClassDef):
                    yield from self._go_through(part, f"{scope}{part.name}.")
                elif isinstance(part, ast.If | ast.Try | ast.ExceptHandler | ast.With):
                    yield f"{scope}{field} {type(part).__name__}"
                    yield from self._go_through(part, scope)
                    yield "end"
                elif not isinstance(part, ast.Pass):
                    text = ast.dump(part) if isinstance(part, ast.AST) else repr(part)
                    yield f"{scope}{field} {text}"


def _run_at_definition(function: _Def) -> list[str]:
    """What defining it does beyond binding its name. A special method changes its class by being there."""
    decorators = [text for text in map(ast.unparse, function.decorator_list) if not _PLAIN_DECORATOR.fullmatch(text)]
    calls = [ast.dump(node) for node in ast.walk(function.args) if isinstance(node, ast.Call)]
    return [*decorators, *calls, *["special"] * function.name.startswith("__")]
