"""Where a run belongs: its commit, branch and pull request, as git, the CI system and the forge tell them.

A pull request's numbers must never enter trunk's history, so what nothing tells is asked for and not guessed.
"""
