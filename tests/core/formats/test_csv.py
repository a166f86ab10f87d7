import re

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
        "broke": "FAILED",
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


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("name,size (MB),time_ms\ncopy,1,0.5\ncopy,1.25,0.7\n", "size (MB)"),
        ("name,bytes,time_ms\ncopy,1024,0.5\ncopy,4096,1.5\n", "bytes"),
        ("name,timeout_ms,time_ms\ncopy,100,0.5\ncopy,110,1.5\n", "timeout_ms"),
        ("name,value,time_ms\nsort,100,0.5\nsort,1000,6.5\n", "value"),
        ("name,value,mean_ms\nsort,100,0.5\nsort,1000,6.5\n", "value"),
        ("name,Runtime,mean_ms\nsort,3.11,0.5\nsort,3.12,0.4\n", "Runtime"),
        ("name,duration (s),throughput (req/s)\nserve,30,51.5\nserve,60,49.5\n", "duration (s)"),
        ("name,memory (GB),time_s\na,8,1.5\na,10,1.2\nb,8,3.5\nb,10,3.2\n", "memory (GB)"),
        ("name,machine,time_ms\ntrain,a100,9.5\ntrain,h100,4.5\n", "machine"),
        ("name,samples,time_ms\nfit,1000,1.5\nfit,10000,14.5\n", "samples"),
    ],
)
def test_rows_that_may_differ_in_an_input_are_not_pooled(text, column):
    with pytest.raises(PacelineError, match=re.escape(f"--param {column!r}")):
        reading(text)
    assert [len(result.samples) for result in results(text, params=(column,)).values()] == [1] * (text.count("\n") - 1)


def test_repeats_that_differ_in_their_measurements_are_pooled():
    text = "name,time_ms,memory (MB),iterations,host\na,1.0,100,977,r1\na,1.5,200,641,r1\n"
    assert values(text) == {"a": 0.00125, "a (memory)": 150e6}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "model,Runtime,latency_ms\nbert,onnx,2\nbert,eager,4\n",
            {"bert [runtime=onnx]": 0.002, "bert [runtime=eager]": 0.004},
        ),
        ("name,result,time_ms\na,PASS,2\nb,FAIL,1\n", {"a": 0.002, "b": None}),
        ("benchmark,case,time_ms\nsort,up,2\nsort,down,4\n", {"sort [case=up]": 0.002, "sort [case=down]": 0.004}),
        ("name,branch,time_ms\na,main,2\na,fix,4\n", {"a [branch=main]": 0.002, "a [branch=fix]": 0.004}),
        ("name,n,N,time_ms\na,1,8,2\na,2,8,4\n", {"a [N=8, n=1]": 0.002, "a [N=8, n=2]": 0.004}),
        ("kernel,torch_ms,triton_ms\nadd,2,1\n", {"add (torch)": 0.002, "add (triton)": 0.001}),
        ("name,size (pow2),size,time_ms\na,2^3,8,2\n", {"a [size=8]": 0.002}),
        ("name,input (MB),time_ms\na,16,2\n", {"a": 0.002}),
        ("model,batch,throughput (tok/s)\nbert,8,90.5\n", {"bert [batch=8] (throughput)": 90.5}),
    ],
)
def test_the_cells_overrule_a_heading(text, expected):
    assert values(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "name,value,measured,unit\na,16,500.0,ns\n",
        "name,value,time,unit\na,16,500,ns\n",
        "name,value,mean_ms\na,16,1.5\n",
        "name,latency_ms,time_s\na,1.5,20\n",
        "name,time (ms)\na,1.5 MB\n",
    ],
)
def test_a_table_that_may_be_read_in_two_ways_names_the_flag(text):
    with pytest.raises(PacelineError, match="--column"):
        reading(text)


def test_a_named_column_needs_no_known_heading():
    assert values("kernel,speed\nadd,1.5\n", columns=("speed",), unit="GB/s") == {"add (speed)": 1.5e9}


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("memory (GB)", "8 16 32"),
        ("qps", "1 4 16"),
        ("audio (s)", "10.5 30.2 61.7"),
        ("delay_ms", "10 11 12"),
        ("value", "0.1 0.5 0.9"),
        ("notes", "cold warm hot"),
    ],
)
def test_a_column_that_the_times_follow_may_be_an_input(column, cells):
    text = f"name,{column},time_ms\n" + "".join(f"a,{cell},{2**n}.5\n" for n, cell in enumerate(cells.split()))
    with pytest.raises(PacelineError, match=re.escape(f"--param {column!r}")):
        reading(text)
    assert list(values(text, params=(column,)).values()) == [0.0015, 0.0025, 0.0045]


def test_a_slow_repeat_is_slow_in_all_of_its_measurements():
    assert values("name,time_ms,cpu_ms\na,9.5,8.5\na,1.5,1.5\n") == {"a": 0.0055, "a (cpu)": 0.005}


def test_words_under_a_heading_of_row_numbers_tell_rows_apart():
    assert values("name,index,time_ms\na,hnsw,1\na,flat,9\n") == {"a [index=hnsw]": 0.001, "a [index=flat]": 0.009}
    assert values("name,id,time_ms\na,one,1\nb,two,9\n") == {"a": 0.001, "b": 0.009}


@pytest.mark.parametrize(
    ("heading", "good", "bad", "cause"),
    [
        ("status", "ok", "0,RuntimeError", "RuntimeError"),
        ("status", "done", "600,timed_out", "timed_out"),
        ("status", "no error", "CUDA out of memory,", "CUDA out of memory"),
        ("success", "True", "0,False", "success is False"),
        ("exit_code", "0", "0.1,137", "exit_code is 137"),
        ("error", "±0.1", ",no device", "no device"),
    ],
)
def test_a_row_that_says_it_failed_gives_no_figure(heading, good, bad, cause):
    first, second = reading(f"name,time_ms,{heading}\na,1.5,{good}\nb,{bad}\n").file.results
    assert (first.value, second.error, second.params) == (0.0015, cause, first.params)


def test_a_time_with_an_exponent_is_no_date():
    assert values("name,time\na,2.1e-09\n") == {"a": 2.1e-9}


def test_when_and_what_was_built_are_no_part_of_a_series():
    text = "build_commit,build_number,model,test_time,avg_ns\n8cf427ff,5163,qwen,2025-04-24T11:57:09Z,70\n"
    assert values(text) == {"qwen": 7e-8}


def test_a_column_of_flops_without_a_name_column_is_better_higher():
    assert results("n,time_ms,tflops\n128,0.5,1.5\n")["tflops [n=128] (value)"].direction == "higher"


def test_a_unit_column_that_contradicts_the_heading_is_refused():
    with pytest.raises(PacelineError, match="line 2: the unit 'us' contradicts"):
        reading("name,time (ms),unit\na,1.2,us\n")


def test_time_stamps_do_not_hide_that_rows_of_one_run_differ_in_an_input():
    text = "timestamp,concurrency,latency_s\n2026-09-14T18:02:21Z,1,10.5\n2026-09-14T18:51:08Z,8,21.5\n"
    with pytest.raises(PacelineError, match="--param 'concurrency'"):
        reading(text)
    assert values(text, params=("concurrency",)) == {"latency [concurrency=1]": 10.5, "latency [concurrency=8]": 21.5}
