"""Add the target of pulls"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("pulls", sa.Column("forge_target", sa.Text(), nullable=True))
