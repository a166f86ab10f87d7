"""Lines by which runtimes, shells, build tools and CI systems say that something died. `tee` hides the exit status."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

UNFINISHED = "the output ends before its result"

_SIGNAL = (
    "(?:Killed|Terminated|Aborted|Abort(?: trap)?|Segmentation fault|Bus error|Illegal (?:hardware )?instruction"
    "|Floating point exception|Trace/(?:breakpoint|BPT) trap|Hangup|Alarm clock|(?:CPU time|File size) limit exceeded)"
)
_EXCEPTION = r"[\w.$]*(?:Error|Exception)"
# Each is matched at the start of a line, since a benchmark's name or a table's cell may hold the same words.
_CAUSES = (
    # Go and Rust
    r"panic: |fatal (?:runtime )?error: |runtime: out of memory|SIG[A-Z]{3,4}: |\*\*\* Test killed",
    r"signal: (?:killed|terminated|segmentation fault|abort|interrupt|quit|bus error|illegal instruction|hangup)",
    r"thread '.*'(?: \(\d+\))? (?:panicked at|has overflowed)|memory allocation of \d+ bytes failed",
    r"process didn't exit successfully|error: Unrecognized option",
    # Python, Java, Node.js and .NET
    r"Traceback \(most recent call last\)|Fatal Python error: |KeyboardInterrupt$|[\w.]*MemoryError(?::|$)",
    rf"{_EXCEPTION}: (?:(?:CUDA|HIP|NCCL) (?:error|out of memory)|Timeout)|[\w.]*OutOfResources: ",
    r"Exception in thread \"main\"|FATAL ERROR: |\(Use `node --trace-uncaught|Unhandled [Ee]xception[.:]",
    r"Stack overflow\.$",
    # C, C++ and GPUs
    r"terminate called |libc\+\+abi\S* terminating|==\d+== ?ERROR: |.*: Assertion .* failed\.$|Assertion failed: ",
    r"\*\*\* (?:stack smashing|buffer overflow|SIG[A-Z]+ )|(?:free|malloc)\(\): |double free or corruption",
    r"F\d{4} [\d:.]+ +\d+ \S+\] |(?i:CUDA|HIP) (?:error|failure)(?::| at | \S+:\d)(?! *(?:no error|0$|\w*Success))",
    r"GPUassert: |Memory access fault by GPU|mpirun (?:noticed|detected) that ",
    # Builds, and programs that cannot start
    r"error(?:\[E\d+\]: |: (?:could not compile|failed to |link(?:ing|er) |no bench target))|CMake Error|nvcc fatal",
    r"(?:\S+:\d+:\d+|\S+\([\d,]+\)|collect2): (?:fatal )?error(?: [A-Z]+\d+)?: ",
    r"\S+: error while loading shared libraries|\S+: (?:line )?\d+: \.*/\S+: (?:not found|No such file|Permission)",
    # Shells and the kernel
    rf"{_SIGNAL}(?:: \d+)?(?: +\(core dumped\))?(?:\s\s+(?!time:)[^\s\d][^,]*)?$",
    r"\^C$|OOMKilled$|Out of memory: Kill",
    rf"(?:.*: line \d+: +\d+ |\[\d+\][ +-]*\d* +|zsh: )(?i:{_SIGNAL})\b|(?:fish: .*|Command )terminated by signal",
    # Time limits, schedulers and CI systems
    r"timeout: (?:sending signal|the monitored command)|(?:Build|Command) timed out|Timeout has been exceeded",
    r"(?:srun|slurmstepd\S*): error: .*(?:\*\*\*|task|oom|Unable to)",
    r"\d+/\d+ +Test +#\d+: .*\*\*\*(?:Timeout|Exception)",
    r"(?:##\[error\]|Error: )?The (?:operation was canceled|action .*timed out|job .*exceeded the maximum)",
    r"(?:##\[error\])?The runner has received a shutdown|ERROR: Job failed: (?!exit code)",
    r"Too long with no output|No output has been received in|Cancelling nested steps due to timeout",
)
_EXITS = (
    r"FAIL$|error: (?:bench|test) failed|error: \d+ targets? failed|test result: FAILED|npm (?:ERR!|error) ",
    r"g?make(?:\[\d+\])?: \*\*\* (?!.*\(ignored\))|ninja: build stopped|(?i:build fail(?:ed|ure))(?:\.?$| in )",
    r"(?:FAILED|ERROR): (?:Build did NOT|Job failed: exit code)|Command exited with non-zero status",
    r"(?i:(?:##\[error\]|\W{0,3}error:? |ELIFECYCLE +)?(?:(?:the )?(?:process|command|script|bash)(?: \".*\")? )?"
    r"(?:\w+ with |returned )?exit(?:ed with (?:code |exit |status )*| code | status ))"
    r"'?(?:-?[1-9]\d*|0x0*[1-9a-f][\da-f]*)'?(?:\.?$|\.? \(|\. )",
)
_CAUSE, _EXIT = (re.compile("|".join(patterns)) for patterns in (_CAUSES, _EXITS))
_THROWN = re.compile(rf"{_EXCEPTION}\b")
_HANDLED = re.compile(r"Exception ignored |--- Logging error ---")  # Python prints a traceback, and carries on.
# What may stand before a report: the rank of torchrun, a process of vLLM, a progress bar, or a line left unfinished.
_BEFORE = re.compile(
    r"^(?:\[rank\d+\]: ?|\(\w+ pid=\d+\) |.*\| \d+/\d+ \[[^\]]*\]"
    rf"|Benchmarking .*?(?=thread ')|.*\d(?={_SIGNAL}(?: \(core dumped\))?$))"
)
_BEGUN = re.compile(r"pkg: (\S+)|running \d+ tests?$")
_PASSED = re.compile(r"ok\s+(\S+)\s+\d|test result: ok")
_LONGEST_LINE = 1000


class Crash(NamedTuple):
    lines: range  # Counted from 1.
    text: str
    is_cause: bool  # Otherwise it only reports an exit status, which any failure before it explains.


def is_cause(text: str) -> bool:
    return bool(_CAUSE.match(text.strip()[:_LONGEST_LINE]))


def survived(lines: Iterable[tuple[int, str]]) -> set[int]:
    """The numbers of the lines within a run that Go or libtest says passed. They are the benchmarks' own output."""
    numbers: set[int] = set()
    start, package = 0, None
    for number, line in lines:
        if begun := _BEGUN.match(line):
            start, package = number, begun[1]
        elif start and (passed := _PASSED.match(line)) and passed[1] == package:
            numbers.update(range(start, number))
            start = 0
    return numbers


def find_crashes(lines: Sequence[str]) -> Iterator[Crash]:
    harmless = survived(enumerate(lines, 1))
    end = 0
    for start, line in enumerate(lines):
        if start < end or start + 1 in harmless:
            continue
        text = _report(line).strip()
        if _CAUSE.match(text) or (_THROWN.match(text) and _has_stack(lines, start)):
            end = _last_line_of(text, lines, start) + 1
            if end > start + 1:
                last = _report(lines[end - 1]).strip()
                text = last if text.startswith("Traceback") else f"{text} {last}"
            if not (start and _HANDLED.match(_report(lines[start - 1]))):
                yield Crash(range(start + 1, end + 1), text, is_cause=True)
        elif _EXIT.match(text):
            yield Crash(range(start + 1, start + 2), text, is_cause=False)


def _has_stack(lines: Sequence[str], start: int) -> bool:
    return start + 1 < len(lines) and lines[start + 1].startswith(("    at ", "\tat "))


def _last_line_of(text: str, lines: Sequence[str], start: int) -> int:
    """Where a report of several lines says what happened."""
    end = start + 1
    if text.startswith("Traceback"):
        while end < len(lines) and _report(lines[end]).startswith(" "):
            end += 1
        return min(end, len(lines) - 1)
    has_more = end < len(lines) and (text.endswith(":") or "what():" in lines[end])
    return end if has_more else start


def _report(line: str) -> str:
    return _BEFORE.sub("", line[:_LONGEST_LINE])
