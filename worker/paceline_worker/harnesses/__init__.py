"""The ways of running a suite."""
