"""How a change is worded. Pages, comments, messages and the terminal all ask here, so that they agree."""

import math
from dataclasses import dataclass
from typing import Self

from paceline.units import SECONDS, Better, format_change, format_percent, format_value

_LEAST_FACTOR = 1.995  # Nobody reads "1,693% slower", and "94% faster" hides that it is 17 times.
_LEAST_FACTOR_OF_END = 2.5


@dataclass(frozen=True)
class ChangeText:
    """A change as a percentage; as a factor from twice or half; as a difference where a ratio would mislead.

    `str()` gives the words with their interval: `17.9× slower (15× to 21×)`.
    """

    change: float | None  # head / base − 1.
    unit: str = ""
    better: Better = "lower"
    interval: tuple[float, float] | None = None  # Of `change`.
    base: float | None = None  # With both values, a change from zero or among negative values reads rightly.
    head: float | None = None

    @classmethod
    def between(cls, base: float | None, head: float | None, unit: str, better: Better) -> Self:
        return cls(head / base - 1 if base and head is not None else None, unit, better, None, base, head)

    @property
    def is_known(self) -> bool:
        return self._amount is not None

    @property
    def is_worse(self) -> bool | None:
        """None when it did not move, or is not known."""
        return (self._amount > 0) == (self.better == "lower") if self._amount else None

    @property
    def figure(self) -> str:
        """For a column of numbers: `+20%`, `17.9× slower`, `+3 allocs`; a dash when it is not known."""
        return "–" if self._amount is None else self._signed(self._amount)

    @property
    def words(self) -> str:
        """For a sentence: `20% slower`, `17.9× slower`, `3 allocs higher`."""
        if not self._amount:
            return "unchanged" if self.is_known else "not compared"
        return self._worded(self._amount)

    @property
    def range(self) -> str:
        """The interval, to stand beside `figure`: `+15% to +25%`, `15× to 21×`. Empty when there is none."""
        if self._ends and self._amount and self._is_factor(self._amount) and self._is_one_sided:
            return self._sizes()
        if self._ends and (finer := self._finer_percents):
            return " to ".join(("+" if self._ends[0] > 0 else "−") + end for end in finer)
        return " to ".join(map(self._signed, self._ends or ()))

    def __str__(self) -> str:
        if not self._ends:
            return self.words
        return f"{self.words} ({self._sizes() if self._is_one_sided else ' to '.join(map(self._worded, self._ends))})"

    @property
    def _is_difference(self) -> bool:
        return self.base is not None and self.head is not None and (self.base <= 0 or self.head < 0)

    @property
    def _amount(self) -> float | None:
        """The change, or the difference, as positive when the value rose."""
        if self._is_difference:
            return (self.head or 0) - (self.base or 0)
        return None if self.change is None or math.isnan(self.change) else self.change

    @property
    def _ends(self) -> tuple[float, float] | None:
        if not self.interval or self.interval[0] == self.interval[1] or not self.is_known:
            return None
        low, high = sorted(end * (self.base or 0) if self._is_difference else end for end in self.interval)
        return (low, high) if low < high else None

    @property
    def _is_one_sided(self) -> bool:
        return all(end * (self._amount or 0) > 0 for end in self._ends or ())

    @property
    def _finer_percents(self) -> list[str]:
        """The ends' sizes with one more decimal, where the usual ones would be the same percentage; else empty."""
        if not self._ends or self._is_difference or self._is_factor(self._amount or 0) or not self._is_one_sided:
            return []
        if len(set(map(format_percent, self._ends))) > 1:
            return []
        decimals = 1 if abs(self._ends[0]) >= 0.0995 else 2
        return [f"{abs(end):.{decimals}%}" for end in self._ends]

    def _is_factor(self, amount: float) -> bool:
        """An interval's end keeps the form of a smaller change a little further."""
        if self._is_difference or amount <= -1:
            return False
        return _factor(amount) >= (_LEAST_FACTOR if amount == self._amount else _LEAST_FACTOR_OF_END)

    def _size(self, amount: float) -> str:
        if self._is_difference:
            return format_value(abs(amount), self.unit)
        return _times(_factor(amount), 1) if self._is_factor(amount) else format_percent(amount)

    def _worded(self, amount: float) -> str:
        is_time = self.unit == SECONDS and self.better == "lower"
        up, down = ("slower", "faster") if is_time else ("higher", "lower")
        return f"{self._size(amount)} {up if amount > 0 else down}" if amount else "unchanged"

    def _signed(self, amount: float) -> str:
        if self._is_difference and amount:
            return ("+" if amount > 0 else "−") + self._size(amount)
        return self._worded(amount) if self._is_factor(amount) else format_change(amount)

    def _sizes(self) -> str:
        """Both ends in the form of the change itself, the smaller first."""
        amount, (near, far) = self._amount or 0, sorted(self._ends or (), key=abs)
        if finer := self._finer_percents:
            return " to ".join(finer if amount > 0 else reversed(finer))
        if not self._is_factor(amount) or far <= -1:
            return f"{self._size(near)} to {self._size(far)}"
        low, middle, high = map(_factor, (near, amount, far))
        finest = 1 if middle < 99.95 else 0
        shown = round(middle, finest)
        # The fewest figures at which the ends still lie on either side of the change as it is shown.
        for decimals in range(0 if low >= 10 else 1 if low >= 1.1 else 2, 3 if finest else 1):
            if round(low, decimals) < shown < round(high, decimals):
                return f"{_times(low, decimals)} to {_times(high, decimals)}"
        # The interval is narrower than the change's last figure. Rounded outwards, it still holds that.
        scale = 10**finest
        outer = (low * scale // 1 / scale, -(-high * scale // 1) / scale) if math.isfinite(high) else (low, high)
        return " to ".join(_times(end, finest) for end in outer)


def format_size(fraction: float) -> str:
    """How large a slowdown is, where the sentence gives its direction: `20%`, or `16.2×` from twice."""
    return _times(1 + fraction, 1) if fraction + 1 >= _LEAST_FACTOR else format_percent(fraction)


def describe_size(change: float | None, head: float | None, unit: str, better: Better) -> str:
    """The figure of a row of which only the change and the head's value were kept."""
    if head is None:
        return "removed"
    base = 0 if change is None else head / (1 + change) if change != -1 else None
    return ChangeText(change, unit, better, None, base, head).figure


def _factor(change: float) -> float:
    return 1 + change if change > 0 else 1 / (1 + change)


def _times(factor: float, decimals: int) -> str:
    if factor >= 1e6:
        return f"{factor:.2g}×" if math.isfinite(factor) else "∞×"
    return f"{factor:,.{decimals if factor < 99.95 else 0}f}×"
