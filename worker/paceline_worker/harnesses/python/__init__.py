"""Measuring Python suites in warm processes."""
