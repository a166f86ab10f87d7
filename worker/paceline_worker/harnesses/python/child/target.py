"""The code that one benchmark times, whichever tool it was written for."""

from __future__ import annotations

import contextlib
import gc
import itertools
import sys
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from typing import Any


def loaded_torch() -> Any:
    """torch, if the suite has imported it; else None."""
    return sys.modules.get("torch") if "torch.cuda" in sys.modules else None


class Target(ABC):
    has_wall_clock = False  # Else the suite has chosen what its clock counts.
    is_cut_short = False  # Where the suite has fixed the number of calls, the rest of them are left out.

    @abstractmethod
    def prepare(self, builds: str) -> list[int]:
        """Get ready to be measured, keeping anything compiled in `builds`. Gives the GPUs that are used."""

    @abstractmethod
    def time_block(self, number: int) -> float:
        """The seconds that `number` calls take. Any setup is not timed, and the GPUs are waited for."""

    @abstractmethod
    def drive(self, iterations: Iterator[None]) -> None:
        """Run the setup, then make one call for each of `iterations`, which thus has control between them."""

    @abstractmethod
    def timed_lines(self) -> tuple[str, int, int]:
        """The file, and the first and last lines, from which `time_block` makes its timed calls."""

    def run_within(self, number: int, watch: contextlib.AbstractContextManager[object]) -> None:
        """Run the setup, then `number` calls inside `watch`, with garbage collection off so that they repeat."""

        def block() -> Generator[Iterator[None], None, None]:
            with watch:
                yield itertools.repeat(None, number)

        with collection_paused(), contextlib.closing(block()) as blocks:
            self.drive(itertools.chain.from_iterable(blocks))


@contextlib.contextmanager
def collection_paused() -> Iterator[None]:
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
