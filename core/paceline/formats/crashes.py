"""Lines by which runtimes, shells, build tools and CI systems say that something died. `tee` hides the exit status."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

UNFINISHED = "the output ends before its result"

_SIGNALS = (
    "Killed|Terminated|Aborted|Abort trap|Segmentation fault|Bus error|Illegal instruction|Floating point exception"
)
_CAUSES = (
    r"panic: |fatal error: |SIG[A-Z]{3,4}: |\*\*\* Test killed",  # Go
    r"signal: (?:killed|terminated|segmentation fault|abort|interrupt|quit|bus error|illegal instruction|hangup)",
    r"thread '.*'(?: \(\d+\))? (?:panicked at|has overflowed)|memory allocation of \d+ bytes failed",  # Rust
    r"error(?:\[E\d+\]: |: could not compile|: failed to |: linking with)|process didn't exit successfully",
    r"Traceback \(most recent call last\)|Fatal Python error: |(?:torch\.[\w.]*)?OutOfMemoryError: ",
    r"terminate called |libc\+\+abi\S* terminating|==\d+== ?ERROR: |.*: Assertion .* failed\.$|CUDA error(?::| at )",
    r"\S+:\d+:\d+: (?:fatal )?error: |FATAL ERROR: |Unhandled [Ee]xception[.:]",  # Compilers, Node.js and .NET
    rf"(?:.*: line \d+: +\d+ |\[\d+\][ +-]*\d* ?)?(?:{_SIGNALS})(?:: \d+)?(?: +\(core dumped\))?(?:\s\s.*)?$",
    r"timeout: sending signal|Command terminated by signal|(?:srun|slurmstepd\S*): error: |Build timed out",
    r"(?:##\[error\]|Error: )?The (?:operation was canceled|action .*timed out|job .*exceeded the maximum)",
    r"(?:##\[error\])?The runner has received a shutdown|ERROR: Job failed: (?!exit code)",
)
_EXITS = (
    r"exit status [1-9]|FAIL$|error: (?:bench|test) failed|error: \d+ targets? failed|test result: FAILED",
    r"g?make(?:\[\d+\])?: \*\*\* |ninja: build stopped|npm (?:ERR!|error) |ELIFECYCLE |Node\.js v\d+\.\d+\.\d+$",
    r"(?:##\[error\]|Error: )?Process completed with exit code [1-9]|ERROR: Job failed: exit code",
    r"Command exited with non-zero status",
)
_CAUSE, _EXIT = (re.compile("|".join(patterns)) for patterns in (_CAUSES, _EXITS))
_RANK = re.compile(r"^\[rank\d+\]: ?")  # torchrun puts it before each line of a traceback.
_LONGEST_LINE = 1000


class Crash(NamedTuple):
    lines: range  # Counted from 1.
    text: str
    is_cause: bool  # Otherwise it only reports an exit status, which any failure before it explains.


def is_cause(text: str) -> bool:
    return bool(_CAUSE.match(text.strip()[:_LONGEST_LINE]))


def find_crashes(lines: Sequence[str]) -> Iterator[Crash]:
    index = 0
    while index < len(lines):
        start, text = index, _unranked(lines[index]).strip()
        if _CAUSE.match(text):
            if (index := _last_line_of(text, lines, start)) > start:
                last = _unranked(lines[index]).strip()
                text = last if text.startswith("Traceback") else f"{text} {last}"
            yield Crash(range(start + 1, index + 2), text, is_cause=True)
        elif _EXIT.match(text):
            yield Crash(range(start + 1, start + 2), text, is_cause=False)
        index += 1


def _last_line_of(text: str, lines: Sequence[str], start: int) -> int:
    """Where a report of several lines says what happened."""
    end = start + 1
    if text.startswith("Traceback"):
        while end < len(lines) and _unranked(lines[end]).startswith(" "):
            end += 1
        return min(end, len(lines) - 1)
    has_more = end < len(lines) and (text.endswith(":") or "what():" in lines[end])
    return end if has_more else start


def _unranked(line: str) -> str:
    return _RANK.sub("", line[:_LONGEST_LINE])
