"""The code under test: revisions copied out of git, built once, and laid out where they are measured.

Nothing here writes in the user's repository, or knows what a suite is.
"""
