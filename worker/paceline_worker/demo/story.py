"""The edits that make up the history of the demo's project."""

from typing import NamedTuple

from paceline_worker.demo.project import MODEL, TOKENIZER

TESTBED = "cpu"


class Edit(NamedTuple):
    """A commit that replaces one piece of a file's text."""

    title: str
    old: str
    new: str
    file: str = TOKENIZER


class PullRequest(NamedTuple):
    number: int
    branch: str
    edit: Edit
    flags: tuple[str, ...] = ()  # For `paceline ab`.


FIRST_TITLE = "Add a tokenizer and a classifier"
TRUNK = (
    Edit("Say what a stem is", "def stem(word):\n", 'def stem(word):\n    """Without its ending."""\n'),
    Edit("Add count", "def decode(", "def count(text):\n    return len(split(text))\n\n\ndef decode("),
    Edit("Mark an unknown word", '"?"', '"<unknown>"'),
    Edit("Reserve a number for padding", "UNKNOWN = 0\n", "UNKNOWN = 0\nPADDING = -1\n"),
    # Trunk's slowdown.
    Edit("Strip more endings", '("ing", ', '("ation", "ness", "ment", "able", "ful", "ly", "ing", '),
    Edit(
        "Add pad", "def decode(", "def pad(ids, size):\n    return ids + [PADDING] * (size - len(ids))\n\n\ndef decode("
    ),
    Edit("Say what decode gives", "vocabulary):\n    words", 'vocabulary):\n    """The stems, as text."""\n    words'),
    Edit("Count distinct words", "len(split(text))", "len(set(split(text)))"),
    Edit("Say that pad never cuts", "size):\n", 'size):\n    """A longer list stays whole."""\n'),
)
PULL_REQUESTS = (
    PullRequest(
        1, "separator", Edit("Name what joins the words", 'return " ".join(', 'space = " "\n    return space.join(')
    ),
    PullRequest(
        2,
        "numbers",
        Edit(
            "Read all numbers as one word", "text.lower()\n", 'text.lower()\n    text = re.sub(r"[0-9]+", "0", text)\n'
        ),
    ),
    PullRequest(
        3,
        "refuse-nan",
        Edit(
            "Refuse embeddings that hold NaN",
            "    return logits",
            '    if logits.isnan().any():\n        raise ValueError("the embeddings hold NaN")\n    return logits',
            MODEL,
        ),
        ("--instrument=compile",),
    ),
)
