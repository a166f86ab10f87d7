"""The Paceline service: it stores runs, judges them, shows them, and tells forges and workers what follows.

Its parts form a stack, which import-linter holds: see the contracts in pyproject.toml. `server/` assembles the
application, and `store/` alone knows the database's tables.
"""
