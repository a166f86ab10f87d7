"""The demo's project at its first commit: a tiny text classifier, with a pytest suite and a Timer suite."""

TOKENIZER, MODEL = "tokenizer.py", "model.py"
PYTEST_SUITE, TIMER_SUITE = "benchmarks", "timers"

_TOKENIZER = '''\
"""From text to the numbers of its words, and back."""

import re
from collections import Counter

SUFFIXES = ("ing", "ed", "s")
UNKNOWN = 0


def clean(text):
    text = text.lower()
    return text


def stem(word):
    for suffix in SUFFIXES:
        if word.endswith(suffix):
            return word[: -len(suffix)]
    return word


def split(text):
    return [stem(word) for word in re.findall(r"\\w+", clean(text))]


def build_vocabulary(words):
    return {word: number for number, (word, _) in enumerate(Counter(words).most_common(), 1)}


def encode(text, vocabulary):
    return [vocabulary.get(word, UNKNOWN) for word in split(text)]


def decode(numbers, vocabulary):
    words = {number: word for word, number in vocabulary.items()}
    return " ".join(words.get(number, "?") for number in numbers)
'''

_MODEL = '''\
"""Scores a text's embeddings."""

import torch


def pool(embeddings):
    return embeddings.mean(dim=0)


@torch.compile(backend="eager")  # This backend needs no C++ compiler.
def classify(embeddings, weights):
    logits = pool(embeddings) @ weights
    return logits.softmax(dim=-1)
'''

_TESTS = """\
import pytest

import tokenizer

TEXT = "The team measured each change twice, and nothing was slower than it had been before. " * 40


@pytest.fixture
def vocabulary():
    return tokenizer.build_vocabulary(tokenizer.split(TEXT))


def test_encode(benchmark, vocabulary):
    assert tokenizer.UNKNOWN not in benchmark(tokenizer.encode, TEXT, vocabulary)


def test_decode(benchmark, vocabulary):
    assert benchmark(tokenizer.decode, tokenizer.encode(TEXT, vocabulary), vocabulary).startswith("the team")


def test_build_vocabulary(benchmark):
    assert "team" in benchmark(tokenizer.build_vocabulary, tokenizer.split(TEXT))
"""

_TIMERS = """\
import torch
from torch.utils.benchmark import Timer

import model


def bench_classify():
    names = {"model": model, "embeddings": torch.rand(32, 64), "weights": torch.rand(64, 4)}
    return Timer("model.classify(embeddings, weights)", globals=names, label="classify")
"""

FILES = {
    TOKENIZER: _TOKENIZER,
    MODEL: _MODEL,
    f"{PYTEST_SUITE}/test_tokenizer.py": _TESTS,
    f"{TIMER_SUITE}/classifier.py": _TIMERS,
}
