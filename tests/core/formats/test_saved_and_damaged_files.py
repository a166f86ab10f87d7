"""What holds for every format: how a file was saved does not matter, and damage gives results or a clean error."""

import contextlib
import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paceline.errors import PacelineError
from paceline.formats import FORMATS
from tests.support.formats import ODD_VALUES, SAMPLES, places, reading, sample


def each_line(before, after=""):
    return lambda text: "".join(f"{before}{line}{after}\n" for line in text.splitlines()).encode()


SAVED = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "no final newline": lambda text: text.rstrip().encode(),
    "colour": each_line("\x1b[1;32m", "\x1b[0m"),
}
LOGGED = {
    "github": each_line("2024-05-01T10:00:00.1234567Z "),
    "gh run view": each_line("bench\tRun benchmarks\t2024-05-01T10:00:00.1234567Z "),
    "gitlab": each_line("2024-05-01T10:00:00.123456Z 01O "),
    "jenkins": each_line("[2024-05-01T10:00:00.123Z] "),
    "other output": lambda text: f"[INFO] Compiling\n{text}Done in 3 s\n".encode(),
}
JSON_SAMPLES = [name for name in SAMPLES if name.endswith(".json")]
ODD_BYTES = st.sampled_from(
    [b"", b"\n", b" ", b"\t", b"\0", b"\xff", b'"', b",", b";", b"-", b"e999", b"[", b"}", b"NaN"]
)


def read_or_refuse(data, **options):
    try:
        found = reading(data, **options)
    except PacelineError as error:
        assert str(error).startswith("results: ")  # noqa: PT017
        assert str(error).isprintable()  # noqa: PT017
    else:
        assert all(note.isprintable() for note in found.notes)
        assert reading(found.file.to_json()).file == found.file


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_is_recognised_however_it_was_saved(name):
    clean = reading(sample(name))
    assert name.startswith(clean.format)
    for way, save in (SAVED | ({} if clean.format == "csv" else LOGGED)).items():
        assert reading(save(sample(name).decode())).file == clean.file, way


def test_there_is_a_sample_of_every_format():
    assert {reading(sample(name)).format for name in SAMPLES} == set(FORMATS) - {"paceline"}


@pytest.mark.parametrize("name", SAMPLES)
@given(data=st.data())
def test_damaged_bytes_give_results_or_a_clean_error(name, data):
    content = sample(name)
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(content)))
        end = start + data.draw(st.sampled_from([0, 1, 5, 40, len(content)]))
        content = content[:start] + data.draw(ODD_BYTES) + content[end:]
    read_or_refuse(content)


@pytest.mark.parametrize("name", JSON_SAMPLES)
@given(data=st.data())
def test_fields_of_the_wrong_kind_give_results_or_a_clean_error(name, data):
    document = json.loads(sample(name))
    for node, key in data.draw(st.lists(st.sampled_from(list(places(document))), min_size=1, max_size=5)):
        node[key] = data.draw(ODD_VALUES)
    read_or_refuse(document)


@pytest.mark.parametrize("format_", FORMATS)
def test_a_file_of_another_format_than_the_one_named_is_handled_cleanly(format_):
    for name in SAMPLES:
        read_or_refuse(sample(name), format=format_)


@pytest.mark.parametrize("name", JSON_SAMPLES)
def test_json_that_is_cut_off_anywhere_is_refused_as_such(name):
    content = sample(name).rstrip()
    for end in range(1, len(content), 7):
        with contextlib.suppress(UnicodeDecodeError), pytest.raises(PacelineError, match="cut off at line"):
            reading(content[:end].decode())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \r\n", "is empty"),
        (b"[]", "no benchmark results"),
        (b'{"context": {}, "benchmarks": []}', "no benchmark results"),
        (b"goos: linux\nPASS\n", "no benchmark results"),
        (b"Dear diary\n", "unknown format"),
        (b'{"a": 1,\n "b" 2, "c": 3}', "invalid JSON at line 2, column 6"),
        (b"[" * 101 + b"]" * 101, "nested deeper"),
        (b"[" * 100_000, "nested deeper"),
        (gzip.compress(b"[1, 2, 3]")[:-9], "gzip data is cut off"),
        (gzip.compress(b" " * 200_001), "larger than the limit"),
        (b"\x80\x04N.", "only the command line"),
        (b"PK\x03\x04", "zip archive"),
        (b"name,time\n\x81\x8d,1\n", "not text in UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_useless_file_is_refused_with_its_name_and_the_cause(content, cause):
    with pytest.raises(PacelineError, match=f"^results: .*{cause}"):
        reading(content, max_bytes=200_000)


@pytest.mark.parametrize("name", ["a", "größe", "×÷±", "行列乘法", "умножение", "😀"])
@pytest.mark.parametrize("colour", ["", "\x1b[1;32m"])
def test_short_files_keep_their_names_and_units_in_every_encoding(name, colour):
    for micro in "µμ":
        text = f"{colour}{name}   time:   [1.0 {micro}s 2.0 {micro}s 3.0 {micro}s]\n"
        encodings = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]
        if max(text) <= "\xff":
            encodings += ["cp1252", "utf-16-le", "utf-16-be"]
        for encoding in encodings:
            [result] = reading(text.encode(encoding)).file.results
            assert (result.name, result.unit, result.value) == (name, "s", 2e-6), encoding


def test_a_stray_byte_in_a_log_leaves_its_times_right_and_is_mentioned():
    found = reading(b"caf\xe9\n" + "add   time:   [1.0 µs 2.0 µs 3.0 µs]\n".encode())
    assert [(result.unit, result.value) for result in found.file.results] == [("s", 2e-6)]
    assert "Windows-1252" in found.notes[0]
