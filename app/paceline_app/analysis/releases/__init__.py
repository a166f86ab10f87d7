"""What changed between two revisions: the one report that the page, the API and `paceline report` show.

`ends` places each revision. The way from one to the other has up to three `legs`: back along the base's own branch,
along trunk, and out along the head's. Their changes become `entries`, and their levels each suite's overall change.
"""

from paceline_app.analysis.releases.report import between

__all__ = ["between"]
