"""The pairs of a harmless change, recorded once, and replayed in other orders through the rule that stops `ab`."""

import math
import random
from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

from paceline.comparison import Row
from paceline.evidence import Series
from paceline.verdicts.paired import is_settled, judge_paired
from paceline.verdicts.pairs import means_of
from paceline.wire import Result, ResultFile, Sampled

LogRatios = tuple[float, float]  # Of one pair: its typical calls, and its means.


class Recording(BaseModel):
    floor: float
    rows: list[list[LogRatios]]

    @classmethod
    def of(cls, file: ResultFile, floor: float) -> Self:
        rows = [
            [(_log_ratio(*typical), _log_ratio(*mean)) for typical, mean in means_of([result])]
            for result in file.results
        ]
        return cls(floor=floor, rows=[row for row in rows if row])

    def replay(self, draw: random.Random, slowdown: float, most_pairs: int) -> list[Row]:
        """One comparison, with every row touched and slower by this fraction, and its pairs in a new order."""
        return [self._replay_row(draw.sample(row, len(row))[:most_pairs], slowdown) for row in self.rows]

    def _replay_row(self, pairs: Sequence[LogRatios], slowdown: float) -> Row:
        for taken in range(1, len(pairs) + 1):
            result = _result(pairs[:taken], slowdown)
            if is_settled(result, self.floor, len(self.rows)):
                break
        return judge_paired(Series(result.identity, "s", "lower", False), [result], self.floor, len(self.rows))


def _log_ratio(base: float, head: float) -> float:
    return round(math.log(head / base), 4)


def _result(pairs: Sequence[LogRatios], slowdown: float) -> Result:
    typical, means = ([(1 + slowdown) * math.exp(ratio) for ratio in kind] for kind in zip(*pairs, strict=True))
    processes, ones = list(range(len(pairs))), [1.0] * len(pairs)
    baseline = Sampled(samples=ones, means=ones, processes=processes)
    return Result(name="row", samples=typical, means=means, processes=processes, baseline=baseline, touched=True)
