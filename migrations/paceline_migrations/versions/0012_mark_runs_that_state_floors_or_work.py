"""Mark the runs whose results state a floor or their work"""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("runs", sa.Column("has_statements", sa.Boolean(), nullable=False, server_default=sa.false()))
