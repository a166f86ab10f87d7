"""Profilers' output as `Profile`s, whose functions know their place in the repository and how they were edited."""
