"""Mark attachments that hold a profile

No earlier release made one, so what is stored needs no mark.
"""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("attachments", sa.Column("has_profile", sa.Boolean(), server_default=sa.false(), nullable=False))
