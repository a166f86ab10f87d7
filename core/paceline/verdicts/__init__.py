"""From evidence to verdicts: `judge` is a pure function of `paceline.evidence.Evidence` and a policy.

`paceline.stats` says how large and how significant an effect is. This package says what that means for the author: it
tells what is new and theirs from what is flaky, already on trunk or caused by the host, and gives every row a reason.
Evidence that cannot decide gives a `suspect`, never a guess. docs/verdicts.md explains the method.

`judgement` sends each series to `failures`, `paired` or `unpaired`, and `precedence` chooses where two have a row. Then
`excuses` applies the policy, and `doubts` weighs what could not be seen.
"""

from paceline.verdicts.files import compare_files
from paceline.verdicts.judgement import Judgement, judge

__all__ = ["Judgement", "compare_files", "judge"]
