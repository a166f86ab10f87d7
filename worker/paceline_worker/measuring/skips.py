"""What this host could not measure, told once for each reason."""

from collections.abc import Callable

_NAMED = 3


class Skips:
    def __init__(self) -> None:
        self._reasons: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self._reasons)

    def __contains__(self, what: str) -> bool:
        return what in self._reasons

    def add(self, what: str, reason: str) -> None:
        self._reasons[what] = reason

    def report(self, note: Callable[[str], None]) -> None:
        for reason in dict.fromkeys(self._reasons.values()):
            names = [what for what, why in self._reasons.items() if why == reason]
            more = f"; and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
            note(f"Skipped {'; '.join(names[:_NAMED])}{more}: {reason}")
