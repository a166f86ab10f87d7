"""The group of the pull request's other CI jobs."""

from collections import Counter
from collections.abc import Sequence

from paceline_app.store.checks import OtherCiJob
from paceline_report.comment import OtherJobs, markdown

_LABELS = {
    "new": "❌ new",
    "flaky": "🎲 flaky on trunk",
    "trunk": "🌳 broken at the merge base",
    "pending": "⏳ pending",
}
_MOST_BYTES = 6000


def other_jobs_group(jobs: Sequence[OtherCiJob]) -> OtherJobs:
    """A folded list of the CI jobs, which come with the new failures first."""
    lines: list[str] = []
    room = _MOST_BYTES
    for job in jobs:
        line = f"- {_LABELS[job.verdict]}: {markdown.link(markdown.code(job.name), job.url)}"
        if (room := room - markdown.size(line)) < 0:
            lines.append(f"- and {len(jobs) - len(lines):,} more")
            break
        lines.append(line)
    counts = Counter(_LABELS[job.verdict].partition(" ")[2] for job in jobs)
    summary = f"<b>🧰 Other CI jobs</b> ({', '.join(f'{count:,} {label}' for label, count in counts.items())})"
    return OtherJobs(summary, "\n".join(lines), sum(job.verdict == "new" for job in jobs))
