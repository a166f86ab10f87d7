"""What a user may say about a file that the file does not say itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from paceline.units import Better

MAX_BYTES = 512 * 2**20


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None  # Default: recognised from the content.
    # (glob, direction). A glob is matched against each result's name, metric and unit; the last match wins.
    better: tuple[tuple[str, Better], ...] = ()
    renames: tuple[tuple[str, str], ...] = ()  # (regular expression, replacement). Never take these from a request.
    statistic: Literal["median", "mean"] = "median"  # With `mean`, that one figure replaces the samples.
    columns: tuple[str, ...] = ()  # CSV: the columns that hold values.
    params: tuple[str, ...] = ()  # CSV: the columns that hold parameters.
    unit: str | None = None  # CSV: the unit of values that have none.
    decimal_mark: Literal[".", ","] | None = None  # CSV: for numbers such as 1,234.
    asv_benchmarks: Mapping[str, object] = field(default_factory=dict)  # The content of asv's benchmarks.json.
    criterion_benchmark: Mapping[str, object] = field(default_factory=dict)  # That of Criterion's benchmark.json.
    file_name: str = ""  # Without its folder. BenchmarkDotNet's CSV names its class nowhere else.
    max_bytes: int = MAX_BYTES  # After decompression.
