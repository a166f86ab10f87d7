"""The database: one schema and one set of queries for SQLite and Postgres."""
