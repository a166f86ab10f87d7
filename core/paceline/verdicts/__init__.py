"""From evidence to verdicts. docs/verdicts.md explains the method."""

from paceline.verdicts.files import compare_files
from paceline.verdicts.judgement import Judgement, judge

__all__ = ["Judgement", "compare_files", "judge"]
