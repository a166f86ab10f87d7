"""The arguments that tools write into a benchmark's name, as in `BM_copy/64` and `test_add[16-eager]`, as params.

This is only for laying results out. A series keeps the name that its tool gave it.
"""

import re
from collections import Counter
from collections.abc import Sequence

from paceline.wire import Identity

_IN_BRACKETS = re.compile(r"([^\[]+)\[(.+)\]", re.DOTALL)
_PYTEST_SEPARATOR = re.compile(r"(?<=[^-])(?<!\de)-")  # Not a number's sign, nor its exponent's.
_NAMED = re.compile(r"(\w+)[=:](.+)", re.DOTALL)
_MOST_ARGUMENTS = 16


def with_params_of_names(identities: Sequence[Identity]) -> list[Identity]:
    """Each of one run's identities. A name is split only if that sets it beside another name, and apart from all."""
    split = [_split(identity) for identity in identities]
    origins = {(new.name, new.metric, old.name) for old, new in zip(identities, split, strict=True)}
    namesakes, alike = Counter((name, metric) for name, metric, _ in origins), Counter(split)
    return [
        new if namesakes[new.name, new.metric] > 1 and alike[new] == 1 else old
        for old, new in zip(identities, split, strict=True)
    ]


def _split(identity: Identity) -> Identity:
    if bracketed := _IN_BRACKETS.fullmatch(identity.name):
        name, arguments = bracketed[1], _PYTEST_SEPARATOR.split(bracketed[2], _MOST_ARGUMENTS - 1)
    elif ".py::" in identity.name:  # Its slashes are those of a file's path.
        return identity
    else:
        name, *arguments = identity.name.split("/", _MOST_ARGUMENTS)
    params = dict(identity.params)
    for place, argument in enumerate(arguments, 1):
        named = _NAMED.fullmatch(argument)
        key, value = named.groups() if named else (f"arg{place}", argument)
        if key in params:
            return identity
        params[key] = value
    return Identity.of(name, params, identity.metric) if name and arguments else identity
