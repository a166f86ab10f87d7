"""Which of the benchmarks that a harness finds are measured here."""

from pydantic import ValidationError

from paceline.errors import PacelineError, first_problem
from paceline.wire import Identity, Result
from paceline_worker.measuring.plan import Plan


class Selection:
    """Applies the plan's patterns and shard. It is asked once about each benchmark of a suite, in their order."""

    def __init__(self, plan: Plan, *, only_listing: bool = False) -> None:
        self._plan, self._only_listing = plan, only_listing
        self.found: dict[Identity, str] = {}  # Every benchmark, with the place that gave it.
        self.matching: dict[Identity, int] = {}  # Those of all shards, with the most series that each can have.
        self.broken: list[Identity] = []  # The files and functions whose failures are results.

    def admits(self, identity: Identity, place: str, function: str = "", series: int = 1) -> bool:
        """Whether to measure this benchmark. Raises for one that no run could hold, before any time is spent on it."""
        if first := self.found.get(identity):
            raise PacelineError(
                f"duplicate benchmark: two benchmarks of {' and '.join(dict.fromkeys([first, place]))} are both "
                f"{identity}; give each its own name or params"
            )
        try:
            Result(name=identity.name, params=dict(identity.params), metric=identity.metric, samples=[0.0])
        except ValidationError as invalid:
            raise PacelineError(f"{place}: a benchmark's {first_problem(invalid)}") from None
        self.found[identity] = place
        if not (self._plan.names(identity) and self._plan.matches(identity, function)):
            return False
        shard, position = self._plan.shard, len(self.matching)
        self.matching[identity] = series
        return not self._only_listing and (not shard or position % shard.count == shard.index)

    def admits_broken(self, name: str, function: str = "", gave_matches: bool = False) -> bool:
        """Whether a file or function that failed before giving all its benchmarks gets a failed result of this name."""
        identity = Identity(name, (), "time")
        admitted = self._plan.names(identity) and (gave_matches or self._plan.matches(identity, function))
        if admitted:
            self.broken.append(identity)
        return admitted
