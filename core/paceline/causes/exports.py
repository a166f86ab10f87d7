"""Profiles as files for other viewers. They hold no order in time, so both lay each side out as one flame graph."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic_core import to_json

from paceline.causes.differences import Call, ProfilePair
from paceline.causes.profile import Profile
from paceline.text import plural

Viewer = Literal["speedscope", "perfetto"]
VIEWER_NAMES: dict[Viewer, str] = {"speedscope": "speedscope", "perfetto": "Perfetto"}

_LEAST_SPAN = 0.01  # Seconds. A trace's times are microseconds, so a brief call is shown as a thousand or a million.


def export(viewer: Viewer, benchmark: str, by_side: Mapping[str, Profile]) -> bytes:
    return to_json((_speedscope if viewer == "speedscope" else _trace)(benchmark, by_side))


def file_name(viewer: Viewer, benchmark: str) -> str:
    """Safe in a header and on any file system."""
    stem = re.sub(r"[^A-Za-z0-9]+", "-", benchmark)[-80:].strip("-") or "profile"
    return f"{stem}.{viewer}.json"


def _speedscope(benchmark: str, by_side: Mapping[str, Profile]) -> dict[str, Any]:
    frames: dict[tuple[str, str | None, int | None], int] = {(benchmark, None, None): 0}
    profiles = []
    for side, profile in by_side.items():
        indices = [frames.setdefault((one.name, one.file, one.line), len(frames)) for one in profile.functions]
        profiles.append(
            {
                "type": "sampled",
                "name": f"{side}: one call of {benchmark}",
                "unit": "seconds",
                "startValue": 0,
                "endValue": profile.seconds,
                "samples": [[0, *(indices[index] for index, _ in stack)] for stack, _ in profile.stacks],
                "weights": [seconds for _, seconds in profile.stacks],
            }
        )
    return {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "paceline",
        "name": benchmark,
        "activeProfileIndex": len(profiles) - 1,
        "shared": {"frames": [_present(name=name, file=file, line=line) for name, file, line in frames]},
        "profiles": profiles,
    }


def _trace(benchmark: str, by_side: Mapping[str, Profile]) -> dict[str, Any]:
    """Chrome's trace events, with a thread for each side."""
    longest = max(profile.seconds for profile in by_side.values())
    calls = next((count for count in (1, 10**3) if longest * count >= _LEAST_SPAN), 10**6)
    events: list[dict[str, Any]] = [{"ph": "M", "pid": 1, "name": "process_name", "args": {"name": benchmark}}]
    for thread, (side, profile) in enumerate(by_side.items(), 2):  # Thread 1 would be taken for the process itself.
        where = {"pid": 1, "tid": thread}
        events.append({"ph": "M", **where, "name": "thread_name", "args": {"name": f"{side}, {plural(calls, 'call')}"}})
        root = ProfilePair(None, profile).call_tree()
        events += [{"name": benchmark} | event | where for event in _slices(root, 0, calls * 1e6)]
    return {"traceEvents": events}


def _slices(call: Call, start: int, scale: float) -> Iterator[dict[str, Any]]:
    """In whole microseconds, rounded down, so that no callee ends after its caller."""
    if not (duration := int(call.head * scale + 1e-6)):
        return
    event: dict[str, Any] = {"ph": "X", "ts": start, "dur": duration}
    if function := call.function:
        details = _present(file=function.file, line=function.line, calls=function.calls)
        event |= {"name": function.name, "cat": function.kind, "args": details}
    yield event
    for callee in sorted(call.callees.values(), key=lambda each: -each.head):
        if below := list(_slices(callee, start, scale)):
            yield from below
            start += below[0]["dur"]


def _present(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}
