"""Spreads measuring over an existing Ray cluster. Only `connection` imports ray, and only once `--ray` is given."""
