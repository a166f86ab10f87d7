"""The ways of running a suite. A module here that defines `HARNESS` is one, and needs no mention elsewhere.

`suites` finds the suite and the harness that a command line names. `python` is what the harnesses for Python share.
"""

import functools
import importlib
import pkgutil

from paceline_worker.measuring.harness import Harness


@functools.cache
def harnesses() -> dict[str, type[Harness]]:
    """Every harness by name, in the order of their precedence."""
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    found = [module.HARNESS for module in modules if hasattr(module, "HARNESS")]
    return {harness.name: harness for harness in sorted(found, key=lambda harness: -harness.precedence)}
