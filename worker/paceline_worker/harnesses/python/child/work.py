"""The work that a benchmark states, as plain numbers. The parent knows which names count."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any


def stated_work(*sources: Any) -> dict[str, float]:
    """From mappings, and from whatever `paceline.work` has marked. A later source replaces an earlier one's amounts."""
    work = {}
    for source in sources:
        entries = source if isinstance(source, Mapping) else getattr(source, "__paceline__", {}).get("work", {})
        for name, amount in entries.items():
            if isinstance(name, str) and hasattr(amount, "__float__") and not isinstance(amount, bool):
                with contextlib.suppress(Exception):  # An array, which is some other note.
                    work[name] = float(amount)
    return work
