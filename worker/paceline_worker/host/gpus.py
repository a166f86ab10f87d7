"""One benchmark on a GPU at a time, across all of a host's Paceline commands, and a record of what disturbed it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from pydantic import JsonValue

from paceline.wire import Identity
from paceline_worker.host.facts import POWER_CAP, GpuState, gpu_state
from paceline_worker.host.locks import gpu_lock


class GpuGuard:
    """Reserves GPUs for one benchmark after another, and gathers the facts that a run records of them."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._models: set[str] = set()
        self._clocks: list[int] = []
        self._throttling: set[str] = set()
        self._other_processes = 0
        self._disturbances: list[str] = []
        self.users: set[Identity] = set()  # The benchmarks that used a GPU.

    @contextlib.contextmanager
    def reserve(self, benchmark: Identity, uuids: Sequence[str], own_processes: int = 1) -> Iterator[None]:
        """Wait for these GPUs and hold them. With none, this does nothing."""
        with contextlib.ExitStack() as locks:
            for uuid in sorted(set(uuids)):  # One order for all, so that none waits for a GPU while blocking another.
                self.users.add(benchmark)
                locks.enter_context(gpu_lock(uuid, self._note))
            yield
            # Asked straight after the work, while the clocks are still those that it ran at.
            for state in filter(None, map(gpu_state, set(uuids))):
                self._observe(benchmark, state, own_processes)

    def facts(self) -> dict[str, JsonValue]:
        """Empty when no GPU was used, or NVML could not tell of it."""
        facts: dict[str, JsonValue] = {}
        if self._models:  # A host may have several kinds.
            facts["gpu"] = ", ".join(sorted(self._models))
        if self._clocks:
            facts["gpu_clock_mhz"] = [min(self._clocks), max(self._clocks)]
        if self._throttling:
            facts["gpu_throttling"] = ", ".join(sorted(self._throttling))
        if self._other_processes:
            facts["gpu_other_processes"] = self._other_processes
        if self._disturbances:
            facts["disturbed"] = "; ".join(self._disturbances)
        return facts

    def _observe(self, benchmark: Identity, state: GpuState, own_processes: int) -> None:
        # Processes are counted rather than recognised: in a container, NVML gives the host's numbers for them.
        others = max(0, state.processes - own_processes)
        self._other_processes = max(self._other_processes, others)
        self._throttling.update(state.throttling)
        if state.model:
            self._models.add(state.model)
        if state.clock_mhz:
            self._clocks.append(state.clock_mhz)
        # A GPU that works hard meets its power cap in every run alike.
        causes = [f"the GPU was throttled by {cause}" for cause in state.throttling if cause != POWER_CAP]
        for cause in [*causes, *(["another process was on the GPU"] if others else [])]:
            if cause not in self._disturbances:
                self._disturbances.append(cause)
                self._note(f"This run is disturbed: {cause}, first during {benchmark}")
