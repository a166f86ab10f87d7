"""From what the user names (a declared suite, a path or a bundled suite) to a `Suite` with its harness."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from paceline.errors import PacelineError
from paceline_worker.declaration import Declaration
from paceline_worker.harnesses import harnesses
from paceline_worker.measuring.harness import Harness, Suite

_BUNDLED = Path(__file__).parents[1] / "suites"
_FOR_BUNDLED = "timer"  # Also for a Python file in which nothing is recognised: it may import its functions.


def bundled_suites() -> dict[str, Path]:
    return {file.stem: file for file in sorted(_BUNDLED.glob("[!_]*.py"))}


def is_bundled(suite: Suite) -> bool:
    return suite.path.parent == _BUNDLED


@dataclass(frozen=True)
class SuiteFinder:
    """Finds suites by a project's declarations and the command line's `--harness` and `--harness-arg`.

    `tops` are the folders to look in, the best first. The last is the working tree, in which the user stands at `cwd`.
    So a suite that the head's checkout lacks, such as one that is not yet committed, is taken from where it is named.
    """

    declared: Mapping[str, Declaration] = field(default_factory=dict)
    harness: str | None = None
    args: Sequence[str] = ()

    def find_all(
        self, arguments: Sequence[str], tops: Sequence[Path], cwd: Path, note: Callable[[str], None]
    ) -> list[Suite]:
        """Each suite once. Two of one name are refused, for their results would share series."""
        found: dict[str, tuple[str, Suite]] = {}
        for argument in arguments:
            suite = self.find(argument, tops, cwd, note)
            first_argument, first = found.setdefault(suite.name, (argument, suite))
            if first != suite:
                raise PacelineError(f"{first_argument} and {argument} would both be the suite {suite.name}: rename one")
        return [suite for _, suite in found.values()]

    def find(self, argument: str, tops: Sequence[Path], cwd: Path, note: Callable[[str], None]) -> Suite:
        """A declared name wins, then a path, then a bundled name. A file is named by its stem, a folder by its name."""
        if argument in self.declared:
            return self._declared(argument, tops, note)
        declaration, tree = self._with_flags(Declaration()), tops[-1]
        if (harness := _harness_called(declaration.harness)) and harness.takes_command:
            raise PacelineError(f"a {harness.name} suite is not a path: declare it with its `command` in paceline.toml")
        named = (tree / cwd / argument).resolve()
        inside = named.relative_to(tree) if named.is_relative_to(tree) else None
        places = [(top, (top / inside).resolve()) for top in tops] if inside else [(tops[0], named)]
        for top, path in places:
            if recognised := _recognise(path, harness, note):
                meant = recognised[0].suite_path(path)
                name = named.name if path.is_dir() else meant.name if meant.is_dir() else named.stem
                again = inside.as_posix() if inside and "site-packages" not in inside.parts else None
                again = f"./{again}" if again in self.declared else again
                return self._suite(name, top, path, recognised, declaration, again)
        if file := bundled_suites().get(argument):
            return self._suite(argument, tops[0], file, (harnesses()[_FOR_BUNDLED], [file]), declaration, argument)
        raise PacelineError(f"{argument}: {self._why_no_suite([path for _, path in places], harness)}")

    def _declared(self, name: str, tops: Sequence[Path], note: Callable[[str], None]) -> Suite:
        declaration = self._with_flags(self.declared[name])
        harness = _harness_called(declaration.harness or ("command" if declaration.command else None))
        if harness and harness.takes_command != bool(declaration.command):
            needs = "needs a `command`" if harness.takes_command else "takes a `path`, and no `command`"
            raise PacelineError(f"suites.{name}: a {harness.name} suite {needs}")
        if not (declaration.command or declaration.path or declaration.cwd or harness):
            raise PacelineError(f"suites.{name}: give its `path`, or its `command`")
        for top in tops:
            path = _declared_path(top, declaration)
            if harness and harness.takes_command and path.exists():
                return self._suite(name, top, path, (harness, harness.find_files(path)), declaration, name)
            if recognised := _recognise(path, harness, note):
                return self._suite(name, top, path, recognised, declaration, name)
        problem = self._why_no_suite([_declared_path(top, declaration) for top in tops], harness, declared=True)
        raise PacelineError(f"suites.{name}: {declaration.path or declaration.cwd or '.'}: {problem}")

    def _with_flags(self, declaration: Declaration) -> Declaration:
        flags = {"harness": self.harness or declaration.harness, "args": [*declaration.args, *self.args]}
        return declaration.model_copy(update=flags)

    def _suite(
        self,
        name: str,
        top: Path,
        path: Path,
        recognised: tuple[type[Harness], list[Path]],
        declaration: Declaration,
        argument: str | None,
    ) -> Suite:
        harness, files = recognised
        path = harness.suite_path(path)
        if declaration.args and not harness.takes_args:
            raise PacelineError(
                f"{name}: the {harness.name} harness runs no tool that could take {declaration.args[0]}"
            )
        # With flags, the argument alone would measure something else.
        argument = None if self.harness or self.args else argument
        return Suite(
            name, harness, top, path, path if path.is_dir() else path.parent, tuple(files), declaration, argument
        )

    def _why_no_suite(self, paths: Sequence[Path], harness: type[Harness] | None, declared: bool = False) -> str:
        wanted = [harness] if harness else [one for one in harnesses().values() if not one.takes_command]
        if any(path.is_dir() for path in paths):
            return f"no Python file in this folder defines {' or '.join(one.benchmark_is for one in wanted)}"
        if any(path.exists() for path in paths):
            return "a suite is a .py file or a folder, or is declared; `paceline upload` takes result files"
        if declared:
            return "no such file or folder, from the repository's top"
        known = f"declared: {', '.join(self.declared)}; " if self.declared else ""
        return f"no such file, folder or bundled suite ({known}bundled: {', '.join(bundled_suites())})"


def _harness_called(name: str | None) -> type[Harness] | None:
    if name and name not in harnesses():
        raise PacelineError(f"there is no harness {name!r}: choose from {', '.join(sorted(harnesses()))}")
    return harnesses()[name] if name else None


def _declared_path(top: Path, declaration: Declaration) -> Path:
    """The path from the top, unless that is not within `cwd` and the path from `cwd` exists."""
    cwd = top / (declaration.cwd or "")
    from_top, from_cwd = top / (declaration.path or ""), cwd / (declaration.path or "")
    is_meant = from_top.exists() and from_top.is_relative_to(cwd)
    return (from_cwd if from_cwd.exists() and not is_meant else from_top).resolve()


def _recognise(
    path: Path, chosen: type[Harness] | None, note: Callable[[str], None]
) -> tuple[type[Harness], list[Path]] | None:
    """The harness for a path, with the files that hold its benchmarks."""
    candidates = [chosen] if chosen else [one for one in harnesses().values() if not one.takes_command]
    found = [(harness, files) for harness in candidates if (files := harness.find_files(path))]
    for other, _ in found[1:]:
        note(
            f"{path.name} is run as a {found[0][0].name} suite. It holds {other.name} benchmarks too: "
            f"give --harness {other.name} for those."
        )
    if not found and path.is_file() and path.suffix == ".py":
        return chosen or harnesses()[_FOR_BUNDLED], [path]
    if not found and chosen and path.is_dir() and chosen.collects_by_itself:
        return chosen, []
    return found[0] if found else None
