"""The functions of a C, C++, Go or Rust file, with the lines of code that each holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath

import tree_sitter_cpp
import tree_sitter_go
import tree_sitter_rust
from tree_sitter import Language, Node, Parser

CPP_SUFFIXES = frozenset({".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".mm", ".h", ".hh", ".hpp", ".hxx", ".cuh"})

_GRAMMARS = {
    **dict.fromkeys([*CPP_SUFFIXES, ".inc", ".inl", ".ipp", ".tcc"], tree_sitter_cpp.language),
    ".go": tree_sitter_go.language,
    ".rs": tree_sitter_rust.language,
}
_FUNCTIONS = {"function_definition", "function_declaration", "method_declaration", "function_item", "macro_definition"}
_CLOSURES = {"func_literal", "lambda_expression", "closure_expression"}
_SCOPES = {"namespace_definition", "class_specifier", "struct_specifier", "union_specifier", "mod_item", "trait_item"}
_WITHOUT_EFFECT = {
    *("comment", "line_comment", "block_comment"),
    *("preproc_include", "import_declaration", "package_clause", "use_declaration"),
}
_ONLY_STRUCTURE = re.compile(rb"(namespace[\w: ]*)?[{};]*")
_TYPE_ARGUMENTS = re.compile(r"(?<!operator)(?<!operator<)<[^<>]*>|(?<=\w)\[[^\[\]]*\]")

# How a benchmark of Go's or of Google Benchmark's works its timer.
_TIMER_IS_RESET = re.compile(rb"\.ResetTimer\(\)|\bb\.Loop\(\)|: ?state\) ?\{?|\.KeepRunning(Batch)?\(")
_TIMER_STOPS = re.compile(rb"\.(StopTimer|PauseTiming)\(\)")
_TIMER_STARTS = re.compile(rb"\.(StartTimer|ResumeTiming)\(\)")
_IS_A_BENCHMARK = re.compile(rb"\*testing\.B\b|\bState ?&")
_RUNS_OTHERS = re.compile(rb"\bb\.Run\(")


@dataclass(frozen=True)
class Span:
    name: str  # Qualified as its language does, without type arguments.
    parameters: str  # They tell overloads apart.
    line: int  # Of its name.
    lines: range  # With its attributes, and the closures within it.


def is_source(path: PurePath) -> bool:
    return path.suffix in _GRAMMARS


def without_type_arguments(name: str) -> str:
    """Those of a Rust `<Type as Trait>` stay, since they are the name."""
    qualifier = re.match(r"<(.* as .*)>(?=::)", name)
    if qualifier:
        return f"<{without_type_arguments(qualifier[1])}>{without_type_arguments(name[qualifier.end() :])}"
    while (shorter := _TYPE_ARGUMENTS.sub("", name)) != name:
        name = shorter
    return name


class SourceOutline:
    def __init__(self, source: bytes, path: PurePath) -> None:
        self.spans: list[Span] = []  # One within another comes after it.
        self._closures: list[range] = []
        self._code = bytearray(source)
        if is_source(path):
            self._visit(Parser(_language(path.suffix)).parse(source).root_node, "." if path.suffix == ".go" else "::")
        # By number, without comments, imports and layout.
        self.lines = [b"", *(b" ".join(line.split()) for line in bytes(self._code).split(b"\n"))]
        self._holders: list[Span | None] = [None] * len(self.lines)
        for span in self.spans:
            self._holders[span.lines.start : span.lines.stop] = [span] * len(span.lines)

    def span_at(self, line: int) -> Span | None:
        return self._holders[line] if 0 < line < len(self._holders) else None

    def code(self) -> Iterator[tuple[Span | None, int, bytes]]:
        """Each line that has any, with the function that holds it and its number."""
        for number, (span, text) in enumerate(zip(self._holders, self.lines, strict=True)):
            if text and (span or not _ONLY_STRUCTURE.fullmatch(text)):
                yield span, number, text

    def is_untimed(self, line: int) -> bool:
        """Whether it is a line of a benchmark that runs while the timer does not."""
        if not (span := self.span_at(line)):
            return False
        body = min((one for one in (span.lines, *self._closures) if line in one), key=len)
        inner = [one[1:] for one in self._closures if one != body and one.start in body]
        own = {number: self.lines[number] for number in body if not any(number in one for one in inner)}
        if not any(map(_IS_A_BENCHMARK.search, list(own.values())[:5])):
            return False
        if any(map(_RUNS_OTHERS.search, own.values())):
            return line in own and not _RUNS_OTHERS.search(own[line])
        is_stopped = False
        for number, text in own.items():
            if number > line and _TIMER_IS_RESET.search(text):
                return True
            if number <= line and (_TIMER_STOPS.search(text) or _TIMER_STARTS.search(text)):
                is_stopped = bool(_TIMER_STOPS.search(text)) and not text.startswith(b"defer")
        return is_stopped

    def _visit(self, root: Node, separator: str) -> None:
        packages = [_text(one.named_children[0]) for one in root.children if one.type == "package_clause"]
        pending = [(root, tuple(packages))]
        while pending:
            node, scope = pending.pop()
            if node.type in _WITHOUT_EFFECT:
                place = slice(node.start_byte, node.end_byte)
                self._code[place] = re.sub(rb"[^\n]", b" ", self._code[place])
                continue
            if node.type in _CLOSURES:
                self._closures.append(_lines_of(node, node))
            elif node.type in _FUNCTIONS and (named := _name_of(node)):
                scope = (*scope, named[0])
                self.spans.append(Span(separator.join(scope), *named[1:], _lines_of(_start_of(node), node)))
            elif name := _scope_of(node):
                scope = (*scope, name)
            pending += [(child, scope) for child in reversed(node.named_children)]


@cache
def _language(suffix: str) -> Language:
    return Language(_GRAMMARS[suffix]())


def _name_of(function: Node) -> tuple[str, str, int] | None:
    """Its name, its parameters and its name's line."""
    if name := function.child_by_field_name("name"):
        receiver = function.child_by_field_name("receiver")
        owners = (_field(one, "type") for one in (receiver.named_children if receiver else ()))
        prefix = "".join(f"({one})." if one.startswith("*") else f"{one}." for one in owners if one)
        return prefix + _text(name), "", name.start_point[0] + 1
    declarator = function.child_by_field_name("declarator")
    while declarator and declarator.type not in ("function_declarator", "operator_cast"):  # Past a `*` or an `&`.
        declarator = declarator.child_by_field_name("declarator") or next(reversed(declarator.named_children), None)
    if not declarator or not (name := declarator.child_by_field_name("declarator")):
        return None
    text = _field(declarator, "declarator")
    parameters = _text(declarator.child_by_field_name("parameters"))
    if declarator.type == "operator_cast":
        text = f"operator {_field(declarator, 'type')}"
    return text, parameters, name.start_point[0] + 1


def _scope_of(node: Node) -> str:
    if node.type == "impl_item":
        owner, trait = _field(node, "type"), _field(node, "trait")
        return f"<{owner} as {trait}>" if trait else owner
    return _field(node, "name") if node.type in _SCOPES else ""


def _start_of(function: Node) -> Node:
    start = function
    while start.parent and start.parent.type == "template_declaration":
        start = start.parent
    while (before := start.prev_named_sibling) and before.type in ("attribute_item", "line_comment"):
        start = before
    return start


def _lines_of(first: Node, last: Node) -> range:
    return range(first.start_point[0] + 1, last.end_point[0] + 2)


def _field(node: Node, name: str) -> str:
    return without_type_arguments(_text(node.child_by_field_name(name)))


def _text(node: Node | None) -> str:
    return " ".join(((node and node.text) or b"").decode(errors="replace").split())
