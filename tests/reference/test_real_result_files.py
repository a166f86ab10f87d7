"""Real files of each tool give the counts and values that were worked out for them apart from our readers."""

import json
import statistics

import pytest

from paceline.errors import PacelineError
from paceline.formats import read
from paceline.units import parse_unit
from tests.support.reference import FORMATS, needs, real_files

pytestmark = needs("formats/expected.jsonl")


def matches(result, spot):
    where = dict(spot.get("where", {}))
    params = where.pop("params", {})
    metric = where.pop("metric", None) or where.pop("measure", None)
    if "seconds" in spot:
        metric = "time"
    if isinstance(params, list):
        params = {f"param{index}": value for index, value in enumerate(params, 1)}
    return (
        result.name == spot["name"]
        and metric in (None, result.metric)
        and (where | params).items() <= result.params.items()
    )


@real_files()
def test_a_real_file_gives_its_expected_count_and_values(expected):
    data = (FORMATS / expected["file"]).read_bytes()
    if expected["file"].endswith("no-metric-records.json"):
        with pytest.raises(PacelineError, match=r"no benchmark results.*no metric"):
            read(data, expected["file"])
        return

    reading = read(data, expected["file"])
    measured = [result for result in reading.file.results if result.samples]
    assert reading.format == expected["format"]
    assert len({result.identity[:2] for result in measured}) == expected["benchmarks"]
    for spot in expected["spot"]:
        (result,) = [result for result in measured if matches(result, spot)]
        value = spot["seconds"] if "seconds" in spot else parse_unit(spot["unit"] or "").convert(spot["value"])
        centre = statistics.fmean if spot["statistic"] == "mean" else statistics.median
        assert centre(result.samples) == pytest.approx(value, rel=1e-9)
    assert read(reading.file.to_json().encode(), "converted").file == reading.file


@real_files(lambda expected: expected["benchmarks"])
def test_no_host_name_or_path_is_passed_on(expected):
    reading = read((FORMATS / expected["file"]).read_bytes(), expected["file"])
    text = reading.file.to_json() + json.dumps(reading.facts)
    assert not [word for word in ("ENGS-", "axon-cluster", "cheetah", "/home/", "/Users/", "arn:") if word in text]
