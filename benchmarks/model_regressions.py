"""Are the regressions that a model's authors make caught and explained? Run: python -m benchmarks.model_regressions."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.repository import commit_all
from paceline.causes.wording import describe_cause
from paceline.comparison import Comparison
from paceline.units import format_value

_LIBRARY = """\
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, width=64, heads=4):
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def attention(self, x):
        b, t, w = x.shape
        q, k, v = self.qkv(x).view(b, t, 3, self.heads, w // self.heads).permute(2, 0, 3, 1, 4)
        y = torch.nn.functional.scaled_dot_product_attention(q, k, v)
        return self.out(y.transpose(1, 2).reshape(b, t, w))

    def forward(self, x):
        x = x + self.attention(self.norm1(x))
        hidden = torch.relu(self.up(self.norm2(x)))
        return x + self.down(hidden)


class Runner:
    def __init__(self):
        self.block, self.history, self.steps = Block().eval(), [], 0

    @torch.no_grad()
    def step(self, x):
        self.steps += 1
        out = self.block(x)
        return out


def compiled():
    return torch.compile(Block().eval(), dynamic=True)
"""
_FILES = {
    "mylib.py": _LIBRARY,
    "bench/eager.py": """\
import torch, mylib
from torch.utils.benchmark import Timer
def bench_step():
    return Timer("r.step(x)", globals={"r": mylib.Runner(), "x": torch.rand(2, 32, 64)}, label="step")
""",
    "bench/compiled.py": """\
import itertools, torch, mylib
from torch.utils.benchmark import Timer
def bench_compiled():
    torch.set_grad_enabled(False)
    xs = itertools.cycle([torch.rand(2, n, 64) for n in (16, 24, 32)])
    return Timer("f(next(xs))", globals={"f": mylib.compiled(), "xs": xs}, label="compiled")
""",
    "paceline.toml": """\
[suites.startup]
harness = "process"
command = "python -c 'import mylib'"
""",
}
_EAGER, _COMPILED = ("bench/eager.py",), ("bench/compiled.py", "--instrument=compile")


class _Plant(NamedTuple):
    name: str
    old: str
    new: str
    arguments: tuple[str, ...] = _EAGER


def _before(line: str, *added: str) -> tuple[str, str]:
    return line, "".join(f"{one}\n        " for one in added) + line


_PLANTS = (
    _Plant("Extra copies", *_before("y = torch.nn", "q, k, v = (z.contiguous().clone() for z in (q, k, v))")),
    _Plant("Attention in float64", "attention(q, k, v)", "attention(q.double(), k.double(), v.double()).float()"),
    _Plant("A graph break", *_before("hidden = ", "if x.isnan().any():", "    raise ValueError"), _COMPILED),
    _Plant("A recompilation for each shape", "dynamic=True", "dynamic=False", _COMPILED),
    _Plant(
        "Keeping each output", *_before("return out\n", "self.history.append(out)"), (*_EAGER, "--instrument=leaks")
    ),
    _Plant("A second more to import", "import torch\n", "import time\nimport torch\ntime.sleep(1)\n", ("startup",)),
    _Plant(
        "A stall every 50th step",
        *_before("return out\n", "if self.steps % 50 == 0:", "    for _ in range(50):", "        self.block(x)"),
    ),
)


@click.command()
@click.option("-k", "text", default="", help="Only the plants with this in their name.")
@click.option("--budget", default=30, help="As for `paceline ab`.")
def cli(text: str, budget: int) -> None:
    """Plants each in a small transformer block, and prints the regressions that `paceline ab` proves."""
    for plant in (one for one in _PLANTS if text in one.name):
        click.echo(plant.name)
        for row in (row for row in _measure(plant, budget).rows if row.verdict == "regression"):
            values = " → ".join(format_value(value, row.unit) for value in (row.base, row.head))
            click.echo(f"  {row.metric}: {values}. {describe_cause(row.causes[0]) if row.causes else 'No cause.'}")


def _measure(plant: _Plant, budget: int) -> Comparison:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "bench").mkdir()
        for name, text in _FILES.items():
            (folder / name).write_text(text)
        commit_all(folder, "Add a block")
        (folder / "mylib.py").write_text(_LIBRARY.replace(plant.old, plant.new))
        commit_all(folder, plant.name)
        arguments = ["ab", "HEAD~", "HEAD", *plant.arguments, f"--budget={budget}", "--json", "--no-upload"]
        done = subprocess.run(
            [sys.executable, "-m", "paceline", *arguments], cwd=folder, capture_output=True, text=True
        )
    if not done.stdout:
        raise click.ClickException(done.stderr)
    return Comparison.model_validate_json(done.stdout)


cli()
