"""Jinja, set up for the shared templates."""

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined

from paceline.causes import wording as cause_wording
from paceline.change_text import ChangeText
from paceline.comparison import VERDICTS
from paceline_report import assets, causes, distributions, drawings, next_steps, wording


def new_environment(*loaders: BaseLoader) -> Environment:
    """With these further templates. Each rendering needs `on_forge`, the repository's `ForgeLinks`."""
    templates = Environment(
        loader=ChoiceLoader([*loaders, PackageLoader("paceline_report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= wording.FILTERS | causes.FILTERS
    templates.globals |= {
        "ChangeText": ChangeText,
        "draw": drawings,
        "next_steps": next_steps,
        "distributions": distributions,
        "describe_range": cause_wording.describe_range,
        "STYLESHEETS": assets.STYLESHEETS,
        "VERDICTS": VERDICTS,
    }
    return templates
