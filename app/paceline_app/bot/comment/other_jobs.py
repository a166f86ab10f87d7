"""The group of the pull request's other CI jobs."""

from collections import Counter
from collections.abc import Sequence

from paceline_app.bot.comment import markdown
from paceline_app.store.checks import OtherCiJob

_LABELS = {
    "new": "❌ new",
    "flaky": "🎲 flaky on trunk",
    "trunk": "🌳 broken at the merge base",
    "pending": "⏳ pending",
}
JOBS_BYTES = 6000


def other_jobs_group(jobs: Sequence[OtherCiJob], is_open: bool) -> str:
    """A folded list of the CI jobs, which come with the new failures first."""
    lines: list[str] = []
    room = JOBS_BYTES
    for job in jobs:
        line = f"- {_LABELS[job.verdict]}: {markdown.link(markdown.code(job.name), job.url)}"
        if (room := room - markdown.size(line)) < 0:
            lines.append(f"- and {len(jobs) - len(lines):,} more")
            break
        lines.append(line)
    counts = Counter(_LABELS[job.verdict].partition(" ")[2] for job in jobs)
    summary = f"<b>🧰 Other CI jobs</b> ({', '.join(f'{count:,} {label}' for label, count in counts.items())})"
    return markdown.details(summary, "\n".join(lines), is_open)
