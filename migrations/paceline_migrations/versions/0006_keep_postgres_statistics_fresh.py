"""Keep Postgres's statistics fresh

By default they are renewed once a tenth of a table has changed. Until then Postgres takes a new project for a single
row, and reads its history in quadratic time.
"""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    if op.get_context().dialect.name == "postgresql":
        for table in ("runs", "commits"):
            op.execute(f"ALTER TABLE {table} SET (autovacuum_analyze_scale_factor = 0.002)")
