"""Which of a process's samples fell within a benchmark's timed calls."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from paceline_worker.profiling.py_spy import RawStacks

_Callee = tuple[str, str]  # A function's file and name.


@dataclass(frozen=True)
class LoopSamples:
    # From the loop's callee inwards, which leaves out setups, other threads and the tool's own frames.
    timed: RawStacks
    around: Counter[_Callee]  # How often each function was seen outside the loop.

    @classmethod
    def of(cls, stacks: RawStacks, file: str, first: int, last: int) -> Self:
        """The loop is on these lines of `file`."""
        found = cls(Counter(), Counter())
        for frames, count in stacks.items():
            if loops := [at for at, (own, line, _) in enumerate(frames) if own == file and first <= line <= last]:
                found.timed[frames[loops[0] + 1 :]] += count
            else:
                found.around.update(dict.fromkeys(((own, name) for own, _, name in frames), count))
        return found

    def without_setup(self, counted: Collection[_Callee]) -> RawStacks:
        """The timed stacks, less those that were read as the setup ended, and so join its callee to the loop's line.

        `counted` has the functions that the timed calls are known to make, under their qualified names.
        """
        called = {(file, name.rpartition(".")[2]) for file, name in counted}
        within: Counter[_Callee] = Counter()
        for frames, count in self.timed.items():
            within.update({(file, name): count for file, _, name in frames[:1]})
        torn = {callee for callee, count in within.items() if callee not in called and count < self.around[callee]}
        kept = {frames: n for frames, n in self.timed.items() if not (frames and (frames[0][0], frames[0][2]) in torn)}
        return Counter(kept) or self.timed
