"""Follow where trunk stands

The service fills `other_parents` and `dropped` from the runs, in the transaction that upgrades.
"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("commits", sa.Column("other_parents", sa.Text(), nullable=True))
    op.add_column("commits", sa.Column("tip_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("commits", sa.Column("dropped", sa.Boolean(), nullable=False, server_default=sa.false()))
