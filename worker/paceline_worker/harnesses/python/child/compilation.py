"""Records what `torch.compile` does for each benchmark: from before its fixtures, and from a cold cache.

Dynamo has no public record that holds all of this, so a few of its functions are wrapped once it has been imported.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from importlib.machinery import ModuleSpec
from types import CodeType
from typing import Any

from .errors import NotApplicableError

Line = tuple[str, int, str]  # A file, a line and a function.

_DYNAMO = "torch._dynamo"
_CACHE = "TORCHINDUCTOR_CACHE_DIR"
_REMOTE_CACHES = ("FX_GRAPH", "AUTOGRAD", "AUTOTUNE", "BUNDLED_AUTOTUNE")
_GIVES_GUARDS = ("get_and_maybe_log_recompilation_reasons", "get_and_maybe_log_recompilation_reason")
_LIMIT = re.compile(r"(recompile|cache_size)[ _]limit (exceeded|reached)")
_TRACED_LINE = re.compile(r'File "(.+)", line (\d+), in (.+)')
_GUARD = re.compile(r"(?:[!\d/]+: )?(.*?)(?:  +#.*)?$", re.MULTILINE)  # After the compilation's id, before a comment.
_MOST_CALLERS = 100


class CompilationLog:
    """It is also the import finder that waits for Dynamo, which a suite that compiles nothing should not pay for."""

    def __init__(self, caches: str) -> None:
        self._caches, self._usual_cache = caches, os.environ.get(_CACHE)
        self._dynamo: Any = None
        self._unsupported = ""
        self._is_finding = self._is_inductor_started = False
        self._clear()
        os.environ.update({f"TORCHINDUCTOR_{name}_REMOTE_CACHE": "0" for name in _REMOTE_CACHES})
        if _DYNAMO in sys.modules:
            self._attach()
        else:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != _DYNAMO or self._is_finding:
            return None
        self._is_finding = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_finding = False
        if spec:
            _wrap(spec.loader, "exec_module", self._import)
        return spec

    def begin(self) -> None:
        """What is compiled from now on is the next benchmark's, which finds nothing that was compiled before."""
        if self._dynamo and self._compiled:
            self._dynamo.reset()
        if inductor := sys.modules.get("torch._inductor.utils"):
            (getattr(inductor, "clear_caches", None) or inductor.clear_inductor_caches)()
        os.environ[_CACHE] = folder = tempfile.mkdtemp(dir=self._caches)
        os.environ["TRITON_CACHE_DIR"] = os.path.join(folder, "triton")  # noqa: PTH118
        self._clear()

    def report(self) -> dict[str, Any]:
        """Each event has the `callers` of the compiled function, and the `lines` from there on."""
        if self._unsupported:
            raise NotApplicableError(self._unsupported)
        seconds = self._seconds if self._compiled else 0.0
        return {"seconds": seconds, "breaks": _distinct(self._breaks), "recompiles": self._recompiles}

    def _clear(self) -> None:
        self._breaks: list[dict[str, Any]] = []
        self._recompiles: list[dict[str, Any]] = []
        self._guards: list[str] | None = None  # Those that failed for the frame that is being compiled.
        self._compiled: set[Line] = set()
        self._forgotten: set[Line] = set()  # A suite that resets Dynamo compiles these again, as often as we call it.
        self._is_repeat = False
        self._seconds = self._began = 0.0

    def _import(self, execute: Callable[..., None], module: Any) -> None:
        execute(module)
        self._attach()

    def _attach(self) -> None:
        self._dynamo = dynamo = sys.modules[_DYNAMO]
        try:
            frames, tracer = dynamo.convert_frame, dynamo.symbolic_convert.InstructionTranslatorBase
            _wrap(frames, "_compile", self._compile)
            _wrap(frames, _GIVES_GUARDS[not hasattr(frames, _GIVES_GUARDS[0])], self._find_guards)
            _wrap(dynamo, "reset_code_caches", self._forget)
            # These also surround the compiling of a backward pass, which is put off until it is needed.
            _wrap(dynamo.callback_handler, "run_start_callbacks", self._start_clock)
            _wrap(dynamo.callback_handler, "run_end_callbacks", self._stop_clock)
            if hasattr(tracer, "log_graph_break"):
                _wrap(tracer, "log_graph_break", self._log_graph_break)
            else:
                _wrap(dynamo.output_graph.GraphCompileReason, "__post_init__", self._end_graph)
        except AttributeError as error:
            self._unsupported = f"this version of torch cannot be asked what it compiles: {error}"

    def _compile(self, compile_: Callable[..., Any], code: CodeType, *arguments: Any, **options: Any) -> Any:
        start = (code.co_filename, code.co_firstlineno, code.co_name)
        self._compiled.add(start)
        self._guards, self._is_repeat, is_at_limit = None, start in self._forgotten, False
        self._start_inductor([*arguments, *options.values()])
        try:
            return compile_(code, *arguments, **options)
        except Exception as error:
            is_at_limit = bool(_LIMIT.search(str(error)))
            if not (is_at_limit or getattr(error, "logged", False)):
                self._add_break(str(error), _lines(getattr(error, "real_stack", None) or ()) or [start])
            raise
        finally:
            self._add_recompile(start, is_at_limit)

    def _add_recompile(self, start: Line, is_at_limit: bool) -> None:
        if self._is_repeat or (self._guards is None and not is_at_limit):
            return
        guard = next(iter(self._guards or ()), "")
        lines = [(file, int(line), name) for file, line, name in _TRACED_LINE.findall(guard)] or [start]
        reason = _GUARD.findall(guard.strip())[0]
        self._recompiles.append({"reason": reason, "callers": _callers(), "lines": lines, "is_at_limit": is_at_limit})

    def _add_break(self, reason: str, lines: list[Line]) -> None:
        if not self._is_repeat:
            self._breaks.append({"reason": reason.strip().partition("\n")[0], "callers": _callers(), "lines": lines})

    def _log_graph_break(self, log: Callable[..., None], tracer: Any, *arguments: Any, **options: Any) -> None:
        error = next((one for one in (*arguments, *options.values()) if isinstance(one, BaseException)), None)
        if not getattr(error, "logged", False):
            stack = getattr(error, "real_stack", None) or options.get("user_stack") or [tracer.frame_summary()]
            self._add_break(str(error or options.get("reason", "")), _lines(stack))
        log(tracer, *arguments, **options)

    def _end_graph(self, initialise: Callable[..., None], why: Any) -> None:
        """All that an older torch tells."""
        if why.graph_break:
            self._add_break(why.reason, _lines(why.user_stack))
        initialise(why)

    def _find_guards(self, find: Callable[..., list[str]], *arguments: Any, **options: Any) -> list[str]:
        self._guards = find(*arguments, **options)
        return self._guards

    def _forget(self, reset: Callable[[], None]) -> None:
        self._forgotten |= self._compiled
        reset()

    def _start_clock(self, run: Callable[..., None], *arguments: Any) -> None:
        run(*arguments)
        self._began = time.perf_counter()

    def _stop_clock(self, run: Callable[..., None], *arguments: Any) -> None:
        self._seconds += 0 if self._is_repeat else time.perf_counter() - self._began
        run(*arguments)

    def _start_inductor(self, arguments: Iterable[object]) -> None:
        """Loading it and probing the CPU can take many times as long as a model, and would hide that model's change."""
        is_used = any(callable(one) and getattr(one, "_compiler_name", None) == "inductor" for one in arguments)
        if is_used and not self._is_inductor_started:
            self._is_inductor_started = True
            with _cache_at(self._usual_cache), contextlib.suppress(Exception):  # Compiling will say what is wrong.
                importlib.import_module("torch._inductor.compile_fx")
                importlib.import_module("torch._inductor.cpu_vec_isa").pick_vec_isa()


def _wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Have calls go to `around`, with the original as its first argument."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **options: around(original, *arguments, **options))


@contextlib.contextmanager
def _cache_at(folder: str | None) -> Iterator[None]:
    own = os.environ.pop(_CACHE, None)
    os.environ.update({_CACHE: folder} if folder else {})
    try:
        yield
    finally:
        os.environ.update({_CACHE: own} if own else {})


def _lines(stack: Iterable[traceback.FrameSummary]) -> list[Line]:
    return [(frame.filename, frame.lineno or 0, frame.name) for frame in stack]


def _callers() -> list[Line]:
    frames = [(frame.f_code, line) for frame, line in traceback.walk_stack(sys._getframe())]
    lines = [(code.co_filename, line or 0, code.co_name) for code, line in frames]
    return [line for line in lines if "/torch/_dynamo/" not in line[0] and line[0] != __file__][:_MOST_CALLERS][::-1]


def _distinct(breaks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A break is met again by each recompilation, and by each function on the way to it as that is compiled alone."""
    by_path = {tuple(line[:2] for line in one["lines"]): one for one in reversed(breaks)}
    endings = {path[start:] for path in by_path for start in range(1, len(path))}
    return [one for path, one in reversed(by_path.items()) if path not in endings]
