"""A paired regression with its profiles: an edit in `Table.fill` calls `check`, and so one more operator."""

import html
import re

from paceline.causes.profile import Frame, Function, Profile
from tests.support.runs import Json

CAUSE = {
    "function": "Table.fill",
    "file": "lib/table.py",
    "line": 24,
    "share": 0.84,
    "changed": True,
    "calls": [1, 1],
    "callee": {"function": "check", "file": "lib/checks.py", "line": 7, "calls": [0, 50]},
}
SENTENCE = (
    "84% of the slowdown is under check (lib/checks.py:7), now called 50 times where it was 0, "
    "from Table.fill (lib/table.py:24), which was changed."
)
AWKWARD = "`x` | @team <img src=x onerror=alert(1)></script>\n::error::\x1b[2J [a](https://evil.test)"
AWKWARD_CAUSE = CAUSE | {"function": AWKWARD, "file": f"a b/{AWKWARD}#?.py".replace("//", "/"), "detail": AWKWARD}
ADD, COPY = "aten::add(float32[64, 64], float32[64, 64])", "aten::clone(float32[64, 64])"


def profile(is_head: bool, name: str = "check") -> Profile:
    """The head's `Table.fill` starts two lines lower, and has one line more. `load` is gone, and `sort` is noise."""
    edits = ((24, 25),) if is_head else ((22, 22),)
    bench = Frame(Function(name="test_fill", file="bench/test_table.py", line=5, kind="project"), 6)
    fill = Function(name="Table.fill", file="lib/table.py", line=20 + 2 * is_head, kind="project", calls=1, edits=edits)
    add = Frame(Function(name=ADD, kind="operator", calls=50))
    seconds = {
        (bench, Frame(fill, 23 if is_head else 21)): 200e-6,
        (bench, Frame(fill, 28 if is_head else 25), add): 500e-6,
        (bench, Frame(Function(name="sort", file="heapq.py", line=3), 4)): 210e-6 if is_head else 200e-6,
    }
    if is_head:
        check = Frame(Function(name=name, file="lib/checks.py", line=7, kind="project", calls=50), 9)
        seconds[bench, Frame(fill, 24), check] = 390e-6
        seconds[bench, Frame(fill, 24), check, Frame(Function(name=COPY, kind="operator", calls=50))] = 600e-6
    else:
        seconds[bench, Frame(Function(name="load", file="lib/table.py", line=3, kind="project"), 4)] = 100e-6
    return Profile.of("py-spy", seconds, samples=2000)


def side(seconds: float, attached: Profile | None) -> Json:
    samples = [seconds * (1 + 0.001 * (pair * round(seconds * 1e4) % 5)) for pair in range(6)]
    return {"samples": samples, "processes": list(range(6)), "attachments": attached and attached.as_attachment()}


def explained(name: str = "fill", causes=(CAUSE,), callee: str = "check", **fields) -> Json:
    """A result that went from 1 ms to 1.9 ms."""
    own = {"name": name, "baseline": side(1e-3, profile(False)), "touched": True}
    return side(1.9e-3, profile(True, callee)) | own | {"causes": None if causes is None else list(causes)} | fields


def text_of(page: str) -> str:
    """As it reads, on one line."""
    spaced = re.sub("</(a|span)><a", " <a", page)
    return " ".join(html.unescape(re.sub(r"(?s)<script.*?</script>|<.*?>", "", spaced)).split())
