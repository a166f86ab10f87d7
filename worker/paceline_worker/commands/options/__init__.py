"""The flags that several commands share. Library modules take plain dataclasses, and know nothing of flags."""

from collections.abc import Callable
from typing import Any

Callback = Callable[..., Any]
Decorator = Callable[[Callback], Callback]


def together(*options: Decorator) -> Decorator:
    """One decorator that adds all of these options, in this order."""

    def add_all(callback: Callback) -> Callback:
        for option in reversed(options):
            callback = option(callback)
        return callback

    return add_all
