"""How often verdicts and trunk's changes are right, on real noise with planted slowdowns.

docs/verdicts.md names public histories to give it, and docs/trunk.md has its figures for trunk.
"""
