import pytest

from paceline.errors import PacelineError
from tests.support.formats import notes, reading, results, sample, values


@pytest.mark.parametrize(
    "text",
    [
        "name,value,unit\nadd,1.5,ms\nsum,1200,ms\n",
        "Name;Value;Unit\nadd;1,5;ms\nsum;1.200;ms\n",
        "sep=;\nNAME;TIME (MS)\nadd;1,5\nsum;1 200\n",
        "benchmark\ttime_ms\nadd\t1.5\nsum\t1,200\n",
        "Nightly results\nDate,2024-03-14\n\nTest name,Duration\nadd,1.5 ms\n,\n\nsum,1.2s\n",
        '"name", "mean [ms]", "notes"\n"add", "1.5", "fine"\n"sum", "1,200.0", ""\n',
        "name,median\n,ms\nadd,1.5\nname,median\nsum,1.2e3\nTotal,1201.5\n",
        ",name,seconds\n0,add,.0015\n1,sum,1.2\n",
        "kernel,latency_in_us,run\nadd,1500,1\nsum,1200000,1",
        "name|time\nadd|1500 µs ± 20 µs\nsum|1.2 s\n",
    ],
)
def test_one_table_as_people_save_it(text):
    assert values(text) == pytest.approx({"add": 0.0015, "sum": 1.2})


def test_repeated_rows_are_samples_and_other_columns_are_parameters():
    found = results(sample("csv.csv"))
    assert list(found) == ["add [size=16]", "add [size=1024]", "search orders [size=8] (req/s)"]
    assert found["add [size=16]"].samples == [0.00125, 0.00175]
    assert "for parameters" in notes(sample("csv.csv"))


def test_whole_parameters_are_the_same_however_they_are_written():
    assert list(values('name,size,time_s\na,16.0,0.5\na,"1,024",1.5\n')) == ["a [size=16]", "a [size=1024]"]


def test_statistics_go_to_the_summary_and_columns_with_units_become_metrics():
    text = "name,max_s,mean_ms,memory (MB),ratio\na,2,1500,3,0.5\n"
    found = results(text)
    assert {name: result.value for name, result in found.items()} == {"a": 1.5, "a (memory)": 3e6}
    assert (found["a"].summary.statistic, found["a"].summary.max) == ("mean", 2)
    assert notes(text).endswith("--param): ratio")


def test_a_column_of_fractions_that_may_tell_rows_apart_must_be_settled():
    text = "name,sparsity,time_s\na,0.5,1\na,0.9,3\n"
    with pytest.raises(PacelineError, match=r"lines 2 and 3 .* 'sparsity'"):
        reading(text)
    assert values(text, params=("Sparsity",)) == {"a [sparsity=0.5]": 1, "a [sparsity=0.9]": 3}
    assert values(text, columns=("time",)) == {"a": 2}


def test_a_number_that_could_be_read_two_ways_must_be_settled():
    text = 'name,time_s\na,"1,234"\n'
    with pytest.raises(PacelineError, match=r"line 2: 1,234 .*--decimal-mark"):
        reading(text)
    assert (values(text, decimal_mark="."), values(text, decimal_mark=",")) == ({"a": 1234}, {"a": 1.234})


def test_seconds_are_assumed_aloud_unless_a_unit_is_given():
    assert "assumed seconds" in notes("name,time\na,2\n")
    assert values("name,time\na,2\n", unit="ms") == {"a": 0.002}


def test_failed_skipped_and_bad_rows_never_become_zero():
    text = "name,time,error\nok,1 ms,\noom,0 ms,out of memory\nbroke,FAILED,\nlater,skipped,\nblank,,\nlong,1,5,x\n"
    assert {name: result.error for name, result in results(text).items()} == {
        "ok": None,
        "oom": "out of memory",
        "broke": "failed",
    }
    assert all(part in notes(text) for part in ("line 6: blank", "line 7: left out", "skipped by the tool: later"))


def test_a_failure_joins_the_series_of_its_columns_other_cells():
    assert list(values("name,value\na,1.5 ms\nb,FAILED\n")) == ["a", "b"]


def test_processes_metrics_and_directions_can_be_columns():
    result = results("name,metric,value,better,process\na,Hits,1,higher,7\na,Hits,2,higher,9\n")["a (hits)"]
    assert (result.samples, result.processes, result.direction) == ([1, 2], [0, 1], "higher")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,value\n", "only a header"),
        ("name,ops_pr,ops_base\na,1.5,2.5\n", "name one with --column"),
        ("name,value,unit\na,1,s\nb,2", "cut off in line 3"),
        ('name,value\n"a,1\nb,2\n', "quote is never closed"),
        ("date,name,value\n2024-01-01,a,1\n2024-01-02,a,2\n", "paceline import"),
    ],
)
def test_tables_that_cannot_be_read_say_why(text, cause):
    with pytest.raises(PacelineError, match=cause):
        reading(text)
