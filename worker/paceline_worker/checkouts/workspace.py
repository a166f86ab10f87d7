"""Where a side is measured: its built checkout, with the head's suite laid over it.

A suite thus finds its own side by every route: `import`, a relative import, `__file__` and the working folder.
"""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from paceline_worker.checkouts.build import Build, BuildError, BuildStep
from paceline_worker.checkouts.cache import Cache
from paceline_worker.checkouts.import_path import built_only_where_installed, import_folders, within
from paceline_worker.checkouts.overlay import copy_file, differing, lay_over, remove
from paceline_worker.checkouts.sides import Side

# In a shared cache, one side would find what the other, or an earlier run, has had to compile.
COMPILE_CACHES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "NUMBA_CACHE_DIR")
_SIDE_NAMES = ("base", "head")  # Of one length, since even that can shift a process's memory.


@dataclass(frozen=True)
class Setup:
    """How the sides are built and started. Paths are relative to each checkout's top."""

    build: str | None = None  # From the command line. It replaces any other, and an empty one means none.
    project_build: str | None = None  # From the settings, for suites that declare none.
    build_timeout: float = 3600.0
    import_path: Sequence[Path] = ()
    cwd: Path = Path()  # Where the user stands.
    cache: Cache = field(default_factory=Cache)


@dataclass(frozen=True)
class Workspace:
    python: str
    folder: Path | None = None  # The checkout's top. None for a side that is only an interpreter.
    import_path: Sequence[Path] = ()  # Comes before everything else.
    homes: Sequence[Path] = ()  # The head's folders, in which suites were found.
    originals: Sequence[Path] = ()  # Other copies of the project, from which nothing may be imported.
    in_place: bool = False
    is_built: bool = False
    pristine: Path | None = None  # Its own files, where `folder` is a copy with the head's suite laid over it.
    sources: Sequence[Path] = ()  # The head's files and folders that were.
    tree: Path | None = None  # Its own files before any build, where it is a revision's.
    caches: Path | None = None  # Where its compilers keep what they make, when there is another side.

    def locate(self, path: Path) -> Path:
        """This side's own version of a path in the head's checkout. A path from elsewhere stays as it is."""
        name = within(path, self.homes)
        return self.folder / name if self.folder and name else path

    def has_own(self, path: Path) -> bool:
        """Whether this side had a version of the head's file before that was laid over it."""
        name = within(path, self.homes)
        return bool(self.pristine and name and (self.pristine / name).exists())

    def restore(self, paths: Iterable[Path]) -> bool:
        """Put this side's own versions of these files or folders of the head back. Tells whether any differed."""
        if not self.folder:
            return False
        lay_over(self.folder, own := self._covered(paths))
        return bool(own)

    def without_overlay(self, copy: Path) -> "Workspace | None":
        """This side with its own suite, in a new folder; None if that is the suite which it runs anyway."""
        if not (self.folder and self.pristine and self._covered(self.sources)):
            return None
        _copy_checkout(self.pristine, copy)
        moved = [copy / name if (name := within(path, [self.folder])) else path for path in self.import_path]
        return replace(self, folder=copy, import_path=moved, pristine=None, sources=(), tree=None)

    def _covered(self, paths: Iterable[Path]) -> dict[Path, Path]:
        """This side's own files there, as an overlay, where the head's have replaced or removed them."""
        if not (self.folder and self.pristine):
            return {}
        names = filter(None, (within(path, self.homes) for path in paths))
        files = (file for name in names for file in _files_under(self.pristine / name))
        return differing(self.folder, {file.relative_to(self.pristine): file for file in files})

    @property
    def variables(self) -> dict[str, str]:
        """What leads a benchmark, and the interpreters that it starts, to this side's code and caches."""
        variables = {name: str(self.caches / name.lower()) for name in COMPILE_CACHES} if self.caches else {}
        if self.import_path:
            folders = [*map(str, self.import_path), os.environ.get("PYTHONPATH")]
            variables["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
        return variables


class Workspaces:
    """Makes the workspaces of each suite, which last until `resources` is closed. The last side is the head."""

    def __init__(
        self,
        sides: Sequence[Side],
        setup: Setup,
        scratch: Path,
        resources: contextlib.ExitStack,
        note: Callable[[str], None],
    ) -> None:
        self._sides, self._setup, self._scratch, self._resources, self._note = sides, setup, scratch, resources, note
        self._homes = [home.resolve() for home in (sides[-1].folder, sides[-1].origin) if home]
        self._copies: dict[tuple[Path, ...], list[Path]] = {}  # Suites with the same builds share their copies.
        self._caches = [scratch / "caches" / name for name in _SIDE_NAMES] if len(sides) > 1 else [None]
        self._built_in_place: set[tuple[BuildStep, ...]] = set()

    def matching(self, top: Path, globs: Sequence[str]) -> list[Path]:
        """What these patterns match under the head's folder `top`, and would match there of any other side's files."""
        name = within(top, self._homes)
        folders = [top, *(side.folder / name for side in self._sides[:-1] if side.folder and name)]
        found = (top / path.relative_to(folder) for folder in folders for glob in globs for path in folder.glob(glob))
        return list(dict.fromkeys(found))

    def prepare(
        self, steps: Sequence[BuildStep], sources: Sequence[Path], compiled: bool, before_build: bool = False
    ) -> list[Workspace]:
        """Each side, built and with the head's `sources`, which are files or whole folders, laid over it.

        `compiled` sources are laid over before the build, and run where they were built, since build systems record
        absolute paths. Others run in a copy, where `restore` may change them. Unless they are wanted `before_build`,
        they are laid over that copy alone, so that editing a benchmark does not cost a build.
        """
        if not all(side.folder for side in self._sides):
            return [
                Workspace(side.python, caches=caches) for side, caches in zip(self._sides, self._caches, strict=True)
            ]
        build = Build(steps, self._setup.build_timeout, self._note)
        if self._sides[-1].in_place:
            return [self._in_place(self._sides[-1], build)]
        overlay = {name: file for path in sources for file in _files_under(path) if (name := within(file, self._homes))}
        is_built_in = bool(steps) and (compiled or before_build)
        early = (sources, overlay) if is_built_in else ([], {})
        # The head comes first: its build is the likelier to fail.
        built = [self._built(side, build, *early) for side in reversed(self._sides)][::-1]
        folders = built if compiled and steps else self._copies_of(tuple(built))
        for side, folder in () if is_built_in else zip(self._sides, folders, strict=True):
            remove(folder, self._stale(side, sources, overlay))
            lay_over(folder, differing(folder, overlay))
        originals = [*folders, *built, *self._homes]
        return [
            Workspace(
                side.python,
                folder,
                self._import_path(folder),
                self._homes,
                originals,
                is_built=bool(steps),
                pristine=None if folder == own else side.folder if is_built_in else own,
                sources=sources,
                tree=side.folder,
                caches=caches,
            )
            for side, folder, own, caches in zip(self._sides, folders, built, self._caches, strict=True)
        ]

    def _stale(self, side: Side, sources: Sequence[Path], overlay: Mapping[Path, Path]) -> list[Path]:
        """The side's files of the suite that the head has deleted or moved. What its build makes is not among them."""
        assert side.folder
        names = filter(None, (within(path, self._homes) for path in sources))
        own = {file.relative_to(side.folder) for name in names for file in _files_under(side.folder / name)}
        return list(own - overlay.keys())

    def _in_place(self, side: Side, build: Build) -> Workspace:
        assert side.folder
        if tuple(build.steps) not in self._built_in_place:
            build.run(side, side.folder)
            self._built_in_place.add(tuple(build.steps))
        import_path = self._import_path(side.folder)
        for folder in [] if build.steps else list(import_path):
            if package := built_only_where_installed(folder, side.folder, side.python):
                import_path.remove(folder)
                self._note(
                    f"{package} is measured as it is installed, since that has compiled modules which the working tree "
                    "lacks. To measure the working tree, give the command that builds it in place with --build."
                )
        return Workspace(side.python, side.folder, import_path, in_place=True, is_built=bool(build.steps))

    def _built(self, side: Side, build: Build, sources: Sequence[Path], overlay: Mapping[Path, Path]) -> Path:
        assert side.folder
        if not build.steps:
            return side.folder
        edits, stale = differing(side.folder, overlay), self._stale(side, sources, overlay)
        try:
            return self._resources.enter_context(build.cached(side, edits, self._setup.cache, stale))
        except BuildError:
            if side is self._sides[-1] or not (edits or stale):
                raise
        # The head's benchmarks may call what the base lacks. One of those must not keep the rest from being compared.
        self._note(
            f"{side.name} does not build with the head's benchmark sources, so it is measured with its own: "
            "a benchmark that was edited may look like a change in the code"
        )
        return self._resources.enter_context(build.cached(side, {}, self._setup.cache))

    def _copies_of(self, built: tuple[Path, ...]) -> list[Path]:
        if built not in self._copies:
            names = _SIDE_NAMES[-len(built) :]
            copies = [self._scratch / f"checkouts-{len(self._copies)}" / name for name in names]
            for folder, copy in zip(built, copies, strict=True):
                _copy_checkout(folder, copy)
            self._copies[built] = copies
        return self._copies[built]

    def _import_path(self, folder: Path) -> list[Path]:
        head = self._sides[-1]
        return import_folders(
            folder, head.folder if head.in_place else head.origin, self._setup.import_path, head.python
        )


def _copy_checkout(folder: Path, copy: Path) -> None:
    # One side's build may be old enough to have byte code, and the other's not.
    shutil.copytree(folder, copy, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"), copy_function=copy_file)


def _files_under(path: Path) -> Iterator[Path]:
    return filter(Path.is_file, [path, *path.rglob("*")])
