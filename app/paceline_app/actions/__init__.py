"""What maintainers change about a project's data, for the API, the pages and the bot."""

from paceline_app.actions.acceptances import accept, withdraw
from paceline_app.actions.events import triage
from paceline_app.actions.exclusions import set_excluded
from paceline_app.actions.mutes import set_muted
from paceline_app.actions.renames import join_renamed, part_series
from paceline_app.actions.settings import change_settings, edit_settings

__all__ = [
    "accept",
    "change_settings",
    "edit_settings",
    "join_renamed",
    "part_series",
    "set_excluded",
    "set_muted",
    "triage",
    "withdraw",
]
