"""Store trunk's ratios

Each stream's next analysis fills the tables from the paired runs that it has.
"""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("changes", sa.Column("in_turn", sa.JSON(none_as_null=True), nullable=True))
    op.create_table(
        "paired_commits",
        sa.Column("stream_id", sa.Integer(), nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("basis", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_paired_commits_stream_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("stream_id", "sha", name="pk_paired_commits"),
    )
    op.create_table(
        "ratios",
        sa.Column("stream_id", sa.Integer(), nullable=False),
        sa.Column("slot", sa.Integer(), nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("base", sa.Double(), nullable=False),
        sa.Column("head", sa.Double(), nullable=False),
        sa.Column("low", sa.Double(), nullable=True),
        sa.Column("high", sa.Double(), nullable=True),
        sa.Column("pairs", sa.Integer(), nullable=False),
        sa.Column("has_failures", sa.Boolean(), nullable=False),
        sa.Column("proof", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_ratios_stream_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("stream_id", "slot", "sha", name="pk_ratios"),
    )
    op.create_index("ix_ratios_stream_id_sha", "ratios", ["stream_id", "sha"])
    is_proven = sa.text("proof IS NOT NULL")
    op.create_index("ix_ratios_proven", "ratios", ["stream_id"], sqlite_where=is_proven, postgresql_where=is_proven)
