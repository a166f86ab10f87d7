"""Under a run's results on the terminal: the lines at which instruments saw graph breaks, recompilations and leaks."""

from paceline.causes.findings import findings_of
from paceline.causes.wording import plain_place
from paceline.wire import ResultFile
from paceline_worker.display.terminal import print_blocks, shown

_MOST_LINES = 8


def print_findings(file: ResultFile) -> None:
    blocks = []
    for result in file.results:
        if lines := [f"  {one.detail}, in {plain_place(one)}" for one in findings_of(result)]:
            lines[_MOST_LINES:] = ["  and more, which --out saves"] * (len(lines) > _MOST_LINES)
            blocks.append([shown((str(result.identity), "heading")), *map(shown, lines)])
    if blocks:
        print()
        print_blocks(blocks)
