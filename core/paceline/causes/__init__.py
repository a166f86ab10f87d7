"""Why a benchmark is slower: each side's profile, the causes that follow from two of them, and their wording.

A profile only divides a call's time among stacks. How long the call takes, and whether that changed, comes from the
paired timing, which no profiler has disturbed.
"""
