"""A hash of a benchmark's own code, by which a comparison tells an edited benchmark from a slower one."""

import ast
import hashlib
import json
import re
import textwrap
import warnings
from collections.abc import Collection

# A further point of a grid or of a mark is a new series, and a further instrument a new metric: none edits the others.
_NEUTRAL_DECORATOR = re.compile(r"(paceline\.)?(grid|devices|instruments)\(|paceline\.work\(|(pytest\.)?mark\.")
_STATES_WORK = re.compile(r"\w+\.extra_info\['(items|tokens|bytes|flops)'\] = ")
_CODE_OR_LABEL = {"stmt", "setup", "global_setup", "label", "sub_label", "description", "env"}
_WORD = re.compile(r"[^\s#]*")


def definition_hash(function: str, *snippets: str) -> str:
    """A hash of a function's source and its Timer's snippets, to which comments, docstrings and layout do not matter.

    Stored runs carry these hashes, so changing one for an unedited benchmark makes its next row `added`.
    """
    with warnings.catch_warnings(action="ignore"):  # Parsing warns of the likes of a stray backslash.
        canonical = [_canonical(code, snippets) for code in (function, *snippets)]
    return hashlib.sha256(json.dumps(canonical).encode()).hexdigest()[:16]


def _canonical(code: str, snippets: Collection[str] = ()) -> str:
    try:
        # Dedenting a nested function would also change its multi-line strings.
        tree = ast.parse(f"if True:\n{code}" if code[:1] in (" ", "\t") else code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # C++, or a string that is no code at all.
        return code
    tree = _WithoutStatements().visit(tree)
    arguments = _code_and_labels(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = [one for one in node.decorator_list if not _NEUTRAL_DECORATOR.match(ast.unparse(one))]
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node) is not None:
            del node.body[0]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            # A Timer's `stmt` and `setup` are strings with comments and layout of their own. Other text is input, in
            # which every character counts; a single word has neither to lose.
            text = textwrap.dedent(node.value)
            is_snippet = any(text.strip() == textwrap.dedent(snippet).strip() for snippet in snippets)
            if node in arguments or is_snippet or _WORD.fullmatch(node.value):
                node.value = _canonical(text) or node.value
    return ast.unparse(tree)  # Unlike `ast.dump`, this does not gain fields with each version of Python.


class _WithoutStatements(ast.NodeTransformer):
    """Stating a floor or the work edits no benchmark. If it did, a looser floor would end the comparison with it."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function = ast.unparse(node.func)
        if function == "paceline.work" and node.args:
            unwrapped: ast.AST = self.visit(node.args[0])
            return unwrapped
        if function in ("paceline.Metric", "Metric"):
            node.keywords = [keyword for keyword in node.keywords if keyword.arg != "floor"]
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        return None if _STATES_WORK.match(ast.unparse(node)) else self.generic_visit(node)


def _code_and_labels(tree: ast.AST) -> set[ast.AST]:
    """Every node within what is passed to a Timer as code, or names it."""
    arguments: list[ast.AST] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            arguments += node.args[:3] if ast.unparse(node.func).endswith("Timer") else []
            arguments += [keyword.value for keyword in node.keywords if keyword.arg in _CODE_OR_LABEL]
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in _CODE_OR_LABEL:
            arguments.append(node.value)
    return {inner for argument in arguments for inner in ast.walk(argument)}
