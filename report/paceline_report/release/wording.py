"""A release report's sentences. Each surface brings a `Style`, through which all text of others passes."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence

from paceline.change_text import ChangeText
from paceline.facts import describe_changes
from paceline.release_report import (
    NO_MEAN,
    Entry,
    Outcome,
    ReleaseReport,
    SeriesChange,
    SetAside,
    SuiteChange,
    Turnover,
)
from paceline.text import listed, plural, short_sha, short_stream
from paceline.units import format_value
from paceline.wire import Identity

SECTIONS: dict[Outcome, str] = {"worse": "Worse", "better": "Better", "set-aside": "Set aside"}
METHOD = "The geometric mean of each suite's series, from the runs around each end, with its 95% interval."

_SET_ASIDE: dict[SetAside, str] = {
    "recovered": "went back within the range",
    "recovery": "took back an earlier change",
    "edited": "moved when the benchmark was edited",
    "muted": "moved while muted",
    "not-reproduced": "did not reproduce when measured in turn",
}
_STATES = {"new": "Not triaged", "not-real": "Triaged as not real"}
_NAMED_PULLS, _NAMED_SERIES = 8, 8
_LEAST_LASTING = 0.001  # A smaller share of a suite is not worth a mention.


class Style(ABC):
    """How a surface shows the text of others. What these return is ready to show."""

    def __init__(self, report: ReleaseReport) -> None:
        self.forge = report.forge_links

    @abstractmethod
    def quote(self, text: str) -> str:
        """Somebody's words, such as a title or a note."""

    @abstractmethod
    def name(self, text: str) -> str: ...

    @abstractmethod
    def cause(self, change: SeriesChange) -> str: ...

    def link(self, shown: str, url: str | None) -> str:
        return shown

    def commit(self, sha: str) -> str:
        return self.link(self.name(short_sha(sha)), self.forge.commit(sha))

    def pull(self, number: int) -> str:
        return self.link(f"#{number}", self.forge.pull(number))


def sections(report: ReleaseReport) -> list[tuple[str, list[Entry]]]:
    """The entries under their headings."""
    found = [(title, [each for each in report.entries if each.outcome == key]) for key, title in SECTIONS.items()]
    return [(title, entries) for title, entries in found if entries]


def without_entries(report: ReleaseReport) -> str:
    """What to say in place of the entries; empty if there are some, or if the notes say why nothing can be told."""
    if report.entries or not report.suites:
        return ""
    if any(suite.is_pending for suite in report.suites):
        return "No lasting change has been found so far."
    if thin := [suite for suite in report.suites if suite.verdict == "unknown" and suite.reason != NO_MEAN]:
        where = "" if len(thin) == len(report.suites) else " in every suite"
        return f"No lasting change was found, but there are too few runs to rule one out{where}."
    return "No lasting change was found in this range."


def place(item: SuiteChange | SeriesChange | Turnover) -> str:
    return short_stream(item.testbed, item.suite)


def suite_name(suite: SuiteChange) -> str:
    return place(suite) + ("" if suite.metric == "time" else f" ({suite.metric})")


def overall(suite: SuiteChange) -> str:
    """It holds no text of others. Only a clear change leads with its figure."""
    if not suite.left_out_count:
        return _of_the_mean(suite)
    left_out = plural(suite.left_out_count, "more series")
    return f"{_of_the_mean(suite)}. This leaves out {left_out}, with zero, negative or missing values"


def _of_the_mean(suite: SuiteChange) -> str:
    text = suite.change_text
    if suite.verdict == "unknown":
        return f"Cannot tell: {suite.reason}"
    if suite.verdict != "unclear":
        return f"{text}{_which_way(text)}"
    if not suite.interval or suite.interval[0] == suite.interval[1] == 0:
        return "Unchanged"
    low, high = (ChangeText(end, suite.unit, suite.better).words for end in suite.interval)
    words = f"No clear change: between {low} and {high}"
    if abs(suite.lasting or 0) >= _LEAST_LASTING:
        words += f"; its lasting changes come to {ChangeText(suite.lasting, suite.unit, suite.better).words}"
        rest = ", and the rest may be the hosts"
    else:
        rest = ", but lasting changes do not account for that, so it may be the hosts"
    return words if suite.interval[0] <= 0 <= suite.interval[1] else words + rest


def _which_way(text: ChangeText) -> str:
    """What "higher" and "lower" leave unsaid."""
    return "" if text.words.endswith(("slower", "faster")) else f", which is {'worse' if text.is_worse else 'better'}"


def series_change(change: SeriesChange) -> str:
    """`30% higher (1.00 k tok/s to 1.30 k tok/s), which is better`. A unit is the text of others."""
    levels = " to ".join(format_value(level, change.unit) for level in (change.before, change.after))
    return f"{change.change_text.words} ({levels}){'' if change.set_aside else _which_way(change.change_text)}"


def headline(entry: Entry, style: Style) -> str:
    """`3 series worse and 1 better at 1a2b3c4 "Check bounds" (#12)`."""
    counts = [(count, word) for count, word in ((entry.worse_count, "worse"), (entry.better_count, "better")) if count]
    (count, word), *others = counts or [(entry.series_count, "moved")]
    what = " and ".join([f"{plural(count, 'series')} {word}", *(f"{count:,} {word}" for count, word in others)])
    previous, commit = style.commit(entry.previous), style.commit(entry.commit)
    if entry.kind == "drift":
        return f"{what}, {'without the drift' if entry.is_undone else 'drifting'} from {previous} to {commit}"
    if entry.is_range:
        return f"{what} {'without the commits ' * entry.is_undone}between {previous} and {commit}"
    title = _title(entry)
    parts = [what, "without" if entry.is_undone else "at", commit, style.quote(title) if title else ""]
    return " ".join(filter(None, [*parts, *(f"({style.pull(number)})" for number in entry.pull_numbers)]))


def _title(entry: Entry) -> str:
    """Without the pull request's number, which is given as a link."""
    return (entry.title or "").removesuffix(f"(#{entry.pull_numbers[-1]})" if entry.pull_numbers else "").strip()


def remarks(entry: Entry, style: Style) -> Iterator[str]:
    """Sentences on its range, its cause, what became of it and its triage."""
    if entry.is_range and entry.kind == "step":
        ending = f" The last is {style.quote(_title(entry))}." if _title(entry) else ""
        yield f"It may come from any commit in that range.{ending}"
    if entry.pull_numbers and (entry.is_range or entry.kind == "drift"):
        yield f"Pull requests there include {listed(list(map(style.pull, entry.pull_numbers)), _NAMED_PULLS)}."
    for side in entry.straddles:
        beyond = "before" if (side == "base") != entry.is_undone else "after"
        if entry.kind == "drift":
            yield f"Part of this drift lies {beyond} the {side}. The sizes are those of all of it."
        else:
            yield f"It may lie {beyond} the {side}, and so outside this range."
    if explained := next((change for change in entry.changes if change.causes), None):
        yield f"Cause in {style.name(str(explained.identity))}: {style.cause(explained)}"
        if explained.causes_since:
            yield f"That was profiled against {style.commit(explained.causes_since)}, so it may be another commit's."
    if entry.facts_changed:
        facts = style.name(describe_changes(entry.facts_changed))
        yield f"This changed at the same time, and may be the cause: {facts}."
    yield from _afterwards(entry, style)
    if entry.state is None:
        yield "It is on a branch, whose changes are not triaged."
    elif entry.triaged_by or entry.note or (entry.state, entry.outcome) == ("new", "worse"):
        yield _triage(entry, entry.state, style)


def _afterwards(entry: Entry, style: Style) -> Iterator[str]:
    def where(changes: Sequence[SeriesChange]) -> str:
        commits = list(dict.fromkeys(style.commit(each.recovered) for each in changes if each.recovered))
        return f", at {listed(commits, 3)}" if commits else ""

    if entry.recovered_later_count:
        own = [each for each in entry.changes if not each.set_aside and each.change_text.is_worse]
        yield f"{plural(entry.recovered_later_count, 'series')} recovered after the head{where(own)}."
    for reason, count in entry.set_aside_counts.items():
        if reason in _SET_ASIDE:  # The triage says what is not real.
            own = [each for each in entry.changes if each.set_aside == reason == "recovered"]
            more = "more " * (entry.outcome != "set-aside")
            yield f"{count:,} {more}series {_SET_ASIDE[reason]}{where(own)}."


def _triage(entry: Entry, state: str, style: Style) -> str:
    words = _STATES.get(state, f"Triaged as {state}")
    words += f" by {style.name(entry.triaged_by)}" if entry.triaged_by and state != "new" else ""
    return f"{words}: {style.quote(entry.note)}" if entry.note else f"{words}."


def shown_changes(entry: Entry, most: int) -> tuple[list[SeriesChange], str]:
    """The largest that its headline counts, one for the better among them if it has any; and words for the rest."""
    counted = [each for each in entry.changes if not each.set_aside] or entry.changes
    # One benchmark on many testbeds must not crowd out the others.
    seen: Counter[Identity] = Counter()
    ranks = []
    for index, each in enumerate(counted):
        ranks.append((not each.change_text.is_worse, seen[each.identity], index))
        seen[each.identity] += 1
    chosen = [index for *_, index in sorted(ranks)[:most]]
    better = next((index for index, each in enumerate(counted) if each.change_text.is_worse is False), None)
    if entry.better_count and better is not None and better not in chosen:
        chosen[-1] = better
    shown = [counted[index] for index in sorted(chosen)]
    hidden = (entry.worse_count + entry.better_count or entry.series_count) - len(shown)
    return shown, f"and {plural(hidden, 'more series')}" if hidden else ""


def turnover_lines(turnover: Turnover, style: Style) -> Iterator[str]:
    for words, names, count in (
        ("added", turnover.added, turnover.added_count),
        ("removed or no longer measured", turnover.removed, turnover.removed_count),
    ):
        if count:
            shown = ", ".join(map(style.name, names[:_NAMED_SERIES]))
            more = f" and {count - _NAMED_SERIES:,} more" if count > _NAMED_SERIES else ""
            yield f"{plural(count, 'series')} {words} on {style.name(place(turnover))}: {shown}{more}."
