"""The database: one schema and one set of queries for SQLite and Postgres.

Only this package knows tables or writes SQL. Each module offers named, typed queries about one noun, which take a
connection from `Database.read` or `Database.write`, so that the caller decides what one transaction holds.

The engines differ in three modules: database.py (connections, locks and errors), sql.py (statements) and
snapshots.py (copying a whole database). migrate.py also keeps a copy of a SQLite file before it upgrades one.
"""
