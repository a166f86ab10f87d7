"""The suites that a repository holds, by reading its files. Nothing of it is run."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from paceline_worker import git
from paceline_worker.declaration import Declaration
from paceline_worker.harnesses import harnesses
from paceline_worker.measuring.harness import is_named_for_benchmarks

_NOT_THE_PROJECTS = {"third_party", "thirdparty", "vendor", "extern", "external", "node_modules", "testdata"}


def find_suites(top: Path) -> dict[str, Declaration]:
    """By the names that `paceline run` would give them, unless two would have the same."""
    found: dict[str, Declaration] = {}
    files = tracked_files(top)
    for name, declaration in (*_python_suites(top, files), *_compiled_suites(top, files)):
        place = re.sub(r"\W+", "-", str(declaration.path or declaration.cwd or ""))
        names = name, place, f"{place}-{declaration.harness}"
        found[next(one for one in names if one and one not in found)] = declaration
    return found


def tracked_files(top: Path) -> list[Path]:
    """From the top, less other projects' code."""
    names = (Path(os.fsdecode(name)) for name in git.run(top, "ls-files", "-z").split(b"\0") if name)
    return [name for name in names if _NOT_THE_PROJECTS.isdisjoint(name.parts) and (top / name).is_file()]


def holding(top: Path, files: Sequence[Path], ending: str | tuple[str, ...], pattern: bytes) -> list[Path]:
    return [name for name in files if name.name.endswith(ending) and re.search(pattern, (top / name).read_bytes())]


def _python_suites(top: Path, files: Sequence[Path]) -> Iterator[tuple[str, Declaration]]:
    asv, packages, of_asv = harnesses()["asv"], [], []
    for configuration in (name for name in files if name.name in ("asv.conf.json", "asv.conf.jsonc")):
        if asv.find_files(top / configuration):
            packages.append(package := asv.suite_path(top / configuration))
            of_asv.append((package.name, Declaration(harness="asv", path=configuration)))
    # Many a script has a function called `bench_…`.
    candidates = {"timer": holding(top, files, ".py", rb"\bTimer\b"), "pytest": holding(top, files, ".py", b"")}
    for harness, names in candidates.items():
        own = [
            file.relative_to(top)
            for file in harnesses()[harness].find_files(top)
            if set(packages).isdisjoint(file.parents)
        ]
        for path in _grouped(sorted({name for name in own if name.name != "conftest.py"} & set(names))):
            yield path.stem if path.suffix == ".py" else path.name, Declaration(harness=harness, path=path)
    yield from of_asv


def _grouped(files: Sequence[Path]) -> Iterator[Path]:
    """The outermost folder for benchmarks around each file. Among a project's tests, the folder that they share."""
    groups = defaultdict(list)
    for file in files:
        named = [folder for folder in reversed(file.parents) if is_named_for_benchmarks(folder)]
        own = [folder for folder in named if not re.search(r"tests?$", folder.name)]
        groups[own[0] if own else named[0] if named else file, bool(own)].append(file)
    for (path, is_own), members in groups.items():
        yield path if is_own else Path(os.path.commonpath(members))


def _compiled_suites(top: Path, files: Sequence[Path]) -> Iterator[tuple[str, Declaration]]:
    modules = [name.parent for name in files if name.name == "go.mod"]
    tests = holding(top, files, "_test.go", rb"(?m)^func Benchmark")
    for module in dict.fromkeys(next((one for one in test.parents if one in modules), None) for test in tests):
        if module:
            yield module.name or "go", _in(module, harness="go", command="go test ./...")
    for manifest in holding(top, files, "Cargo.toml", rb"(?m)^(\[dev-dependencies\.)?criterion\b"):
        crate = manifest.parent
        if any(crate / "benches" in name.parents for name in files):
            yield crate.name or "benches", _in(crate, harness="criterion", command="cargo bench")


def _in(folder: Path, harness: str, command: str) -> Declaration:
    return Declaration(harness=harness, command=command, cwd=folder if folder.parts else None)
