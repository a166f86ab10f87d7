"""The statistics behind verdicts, trunk's changes and bisection, as pure functions on arrays.

Samples from one process say little about another run, so nothing here tests one run's samples against another's. Noise
is learned from trunk's history (`history_model`, `host_model`, `with_history`), assumed from other projects
(`without_history`), or cancelled by measuring both sides in turn (`paired`). `multiplicity` sets thresholds for a whole
comparison and not for each row. `steps` finds change points on trunk, `bisection` traces one to its commit, and
`overall` says how far a whole suite moved between two commits.

Benchmark noise has heavy tails, so the estimators are robust ones, and many constants were fitted to real histories.
After changing one, run `python -m benchmarks.accuracy`. docs/verdicts.md and docs/trunk.md give the formulas.
"""
