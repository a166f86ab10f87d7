"""Lasting steps and slow drift in trunk history. docs/trunk.md explains the method."""

from paceline.stats.steps.change import Change
from paceline.stats.steps.search import find_changes

__all__ = ["Change", "find_changes"]
