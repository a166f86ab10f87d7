"""Alembic migrations of the Paceline database."""
