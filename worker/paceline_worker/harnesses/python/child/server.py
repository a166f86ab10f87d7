"""Answers the parent's requests, one JSON object a line, on two pipes that a benchmark's prints never reach.

A request is `{"method", "arguments"}`. The reply is `{"value"}`, `{"error"}` when the suite raised, `{"skipped"}`
when this host cannot do it, or `{"fatal"}` when nothing at all can be measured.

    open                     Imports the project's side and the adapter; gives the suite's files
      collect(file)          Gives the file's groups: its bench_* functions, tests or asv benchmarks
      begin(file, key)       Runs a group up to its first benchmark, and describes that; null when there is none
        time_block, ...      The methods of `Readings`, on the current benchmark
        follow, status       Watches its calls for changed code; tells what it has run and imported
        compilation          Tells what has been compiled for it, if `open` was given `compile_caches`
        advance              Lets the group go on to its next benchmark, or to its end
        end                  Lets it clean up without giving any more
      exit

The levels are nested calls, because a tool such as pytest calls us and not we it. So a benchmark is measured within the
fixtures, `with` blocks and loops that surround it.
"""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import importlib
import json
import os
import platform
import select
import signal
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from .compilation import CompilationLog
from .dependencies import DependencyRecorder
from .errors import FatalError, failure_reply
from .import_isolation import ImportIsolation
from .importing import LibraryLender, standard_library_first
from .readings import Readings
from .target import Target, loaded_torch
from .watch import SERVER_THREAD, Watch

# Describes a benchmark to the parent, and returns when that is done with it: True if it wants the group's next.
Offer = Callable[["dict[str, Any]", "Target | None"], bool]


class Adapter(Protocol):
    """A tool's suite, opened. Its module has `open_suite(serve, **options)`, which calls `serve` with one of these."""

    files: list[str]
    forks: bool  # Each group is run in a copy of this process.

    def collect(self, file: str) -> list[dict[str, Any]]:
        """Each group's `key`, `name` and `source`; and as `listed` its one benchmark, if that is known beforehand."""

    def run(self, file: str, key: str, offer: Offer) -> None:
        """Run a group, offering each of its benchmarks."""


def serve(request_fd: int, reply_fd: int) -> None:
    for fd in (request_fd, reply_fd):
        os.set_inheritable(fd, False)
    threading.Thread(target=_die_with_parent, args=(request_fd,), name=SERVER_THREAD, daemon=True).start()
    _Server(request_fd, reply_fd).run()
    atexit._run_exitfuncs()  # Suites may clean up there. The rest of a normal exit is slow, and can hang on threads.
    os._exit(0)


class _Server:
    def __init__(self, request_fd: int, reply_fd: int) -> None:
        self._requests = os.fdopen(request_fd, encoding="ascii")
        self._replies = os.fdopen(reply_fd, "w", encoding="ascii")
        self._prints = os.dup(2)  # pytest will turn the original elsewhere.
        self._pid = os.getpid()
        self._isolation: ImportIsolation | None = None
        self._watch: Watch | None = None
        self._compilation: CompilationLog | None = None
        self._dependencies: DependencyRecorder | None = None
        self._modules: set[str] = set()  # Those that the parent has been told of.

    def run(self) -> None:
        self._print_stack_on_crash()
        _, arguments = self._receive()
        try:
            self._open(**arguments)
        except BaseException as error:  # noqa: BLE001
            self._send(failure_reply(error))

    def _open(
        self,
        adapter: str,
        import_path: list[str],
        variables: dict[str, str],
        isolation: dict[str, Any] | None,
        library: str,
        options: dict[str, Any],
        changed: dict[str, Any] | None = None,
        compile_caches: str | None = None,
    ) -> None:
        sys.path[:0] = import_path
        os.environ.update(variables)
        sys.meta_path.append(LibraryLender(library))
        if isolation:
            self._isolation = ImportIsolation(import_path, **isolation)
            sys.meta_path.insert(0, self._isolation)
            if changed is not None:
                self._watch = Watch(isolation["checkout"], changed)
                self._isolation.on_import = self._watch.importing
                self._dependencies = DependencyRecorder(isolation["checkout"])
                sys.meta_path.insert(0, self._dependencies)
        self._compilation = CompilationLog(compile_caches) if compile_caches else None
        try:
            with standard_library_first():
                module = importlib.import_module(f".{adapter}", __package__)
        except Exception as error:  # noqa: BLE001
            raise FatalError(failure_reply(error).get("error", str(error))) from None
        module.open_suite(self._serve_suite, **options)

    def _serve_suite(self, suite: Adapter) -> None:
        self._print_stack_on_crash()  # A tool may have arranged otherwise.
        self._send({"value": {"files": suite.files, "facts": _facts()}})
        while True:
            method, arguments = self._receive()
            if method == "exit":
                return
            if method == "collect":
                self._answer(partial(suite.collect, **arguments))
            elif suite.forks:
                self._answer_in_fork(partial(self._run, suite, **arguments))
            else:
                self._answer(partial(self._run, suite, **arguments))

    def _run(self, suite: Adapter, file: str, key: str) -> None:
        self._begin_benchmark()
        suite.run(file, key, self._offer)

    def _begin_benchmark(self) -> None:
        """What runs from now on belongs to the next benchmark."""
        if self._compilation:
            self._compilation.begin()
        if self._watch:
            self._watch.begin()

    def _offer(self, description: dict[str, Any], target: Target | None) -> bool:
        fixtures = description.pop("fixtures", ())
        if watch := self._watch:
            watch.pause()
            watch.uses(fixtures)
            # Where the suite has fixed the number of calls, none is left to watch.
            if description.get("blocks") or description.get("is_cached"):
                watch.lose_sight()
        self._send({"value": {**description, "pid": self._pid}})
        readings = target and Readings(target)
        while True:
            method, arguments = self._receive()
            if method in ("advance", "end"):
                self._begin_benchmark()
                return method == "advance"
            if method == "status":
                self._answer(self._status)
            elif method == "compilation" and self._compilation:
                self._answer(self._compilation.report)
            elif method == "follow" and watch and target:
                self._answer(partial(watch.follow, target, **arguments))
            else:
                # Preparing may make the first call, which is the one that fills caches.
                with watch.watching() if watch and method == "prepare" else contextlib.nullcontext():
                    self._answer(partial(getattr(readings, method), **arguments))

    def _status(self) -> dict[str, Any]:
        imports = self._isolation.new_imports() if self._isolation else {}
        watch, dependencies = self._watch and self._watch.report(), self._dependencies and self._dependencies.take_new()
        modules = sys.modules.keys() - self._modules
        self._modules |= modules
        loaded = {"modules": list(map(str, modules)), "path": [os.path.abspath(str(entry)) for entry in sys.path]}  # noqa: PTH100
        return {"facts": _facts(), "watch": watch, "dependencies": dependencies, **loaded, **imports}

    def _answer(self, action: Callable[[], object]) -> None:
        try:
            reply = {"value": action()}
        except BaseException as error:  # noqa: BLE001  A benchmark that calls sys.exit has failed like any other.
            reply = failure_reply(error)
        self._send(reply)

    def _answer_in_fork(self, action: Callable[[], object]) -> None:
        """The copy does the talking until the group has ended. If it crashes, we crash alike."""
        if not (pid := os.fork()):
            self._pid = os.getpid()
            self._answer(action)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if status < 0:
            faulthandler.disable()  # The copy has printed the stack that matters.
            os.kill(self._pid, -status)
        if status:
            os._exit(abs(status))

    def _print_stack_on_crash(self) -> None:
        faulthandler.enable(self._prints, all_threads=False)
        faulthandler.register(signal.SIGUSR1, self._prints, all_threads=False)  # The parent asks where it hangs.

    def _receive(self) -> tuple[str, dict[str, Any]]:
        if not (line := self._requests.readline()):
            os._exit(0)
        request = json.loads(line)
        return request["method"], request["arguments"]

    def _send(self, reply: dict[str, Any]) -> None:
        if os.getpid() != self._pid:  # A benchmark forked, and this is the copy.
            os._exit(0)
        self._replies.write(json.dumps(reply) + "\n")
        self._replies.flush()


def _facts() -> dict[str, str | None]:
    facts: dict[str, str | None] = {"python": platform.python_version()}
    if torch := loaded_torch():
        # Asking for a GPU loads its driver, which does not survive a fork. Importing Timer has asked already.
        has_gpu = torch.cuda.is_available if "torch.utils.benchmark" in sys.modules else torch.cuda.is_initialized
        facts.update(torch=str(torch.__version__), cuda=torch.version.cuda if has_gpu() else None)
    return facts


def _die_with_parent(request_fd: int) -> None:
    hang_up = select.poll()
    hang_up.register(request_fd, select.POLLHUP)
    hang_up.poll()
    os.killpg(0, signal.SIGKILL)
