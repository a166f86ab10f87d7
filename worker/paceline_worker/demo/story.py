"""The demo's project: a tiny image library, its suite, and the edits that make up its history."""

from typing import NamedTuple

LIBRARY_PATH = "pixels.py"
SUITE_PATH = "benchmarks/images.py"
TESTBED = "cpu"
CONFIRMED_PULL = 3

LIBRARY = '''\
"""Grey images as tensors."""

import torch


def brighten(image, gain):
    return image * gain


def blend(a, b, weight):
    return torch.lerp(a, b, weight)


def centre(image):
    return image - image.mean()


def clip(image):
    return image.clamp(0, 1)
'''

SUITE = """\
import torch
from torch.utils.benchmark import Timer

import pixels


def bench_pixels():
    torch.manual_seed(0)
    for side in (64, 128):
        names = {"pixels": pixels, "image": torch.rand(side, side), "other": torch.rand(side, side)}
        for label, statement in {
            "brighten": "pixels.brighten(image, 1.2)",
            "blend": "pixels.blend(image, other, 0.3)",
            "centre": "pixels.centre(image)",
            "clip": "pixels.clip(image)",
        }.items():
            yield Timer(statement, globals=names, label=label, description=f"{side}x{side}")
"""


class Edit(NamedTuple):
    """A commit that replaces one piece of the library's text."""

    title: str
    old: str
    new: str


class PullRequest(NamedTuple):
    number: int
    branch: str
    expectation: str
    edit: Edit


FIRST_TITLE = "Add brighten, blend, centre and clip"
TRUNK = (
    Edit("Let blend default to an even mix", "b, weight):", "b, weight=0.5):"),
    Edit(
        "Let callers choose where to clip",
        "(image):\n    return image.clamp(0, 1)",
        "(image, low=0, high=1):\n    return image.clamp(low, high)",
    ),
    Edit(
        "Refuse a negative gain",
        "    return image * gain",
        '    if gain < 0:\n        raise ValueError("negative gain")\n    return image * gain',
    ),
    Edit("Add invert", "def clip(", "def invert(image):\n    return 1 - image\n\n\ndef clip("),
    # Trunk's slowdown: a median is found by selection, which costs many times what a sum does.
    Edit("Centre on the median, which bright specks cannot move", "image.mean()", "image.median()"),
    Edit("Add mirror", "def clip(", "def mirror(image):\n    return image.flip(-1)\n\n\ndef clip("),
    Edit(
        "Name blend's arguments",
        "a, b, weight=0.5):\n    return torch.lerp(a, b,",
        "under, over, weight=0.5):\n    return torch.lerp(under, over,",
    ),
    Edit(
        "Let invert take the value of white",
        "(image):\n    return 1 - image",
        "(image, white=1):\n    return white - image",
    ),
    Edit("Say what the gain was", '"negative gain"', 'f"negative gain: {gain}"'),
)
PULL_REQUESTS = (
    PullRequest(
        1,
        "crop",
        "harmless",
        Edit(
            "Add crop",
            "def clip(",
            "def crop(image, margin):\n    return image[margin:-margin, margin:-margin]\n\n\ndef clip(",
        ),
    ),
    PullRequest(
        2,
        "refuse-nan",
        "about 1 ns more per element",
        Edit(
            "Refuse to blend in an image that holds NaN",
            "    return torch.lerp(",
            '    if over.isnan().any():\n        raise ValueError("the image holds NaN")\n    return torch.lerp(',
        ),
    ),
    PullRequest(
        3,
        "linear-light",
        "about 5 ns more per element",
        Edit("Brighten in linear light", "image * gain", "(image**2.2 * gain) ** (1 / 2.2)"),
    ),
)
