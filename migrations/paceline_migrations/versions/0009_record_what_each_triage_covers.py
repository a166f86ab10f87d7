"""Record what each triage covers

A commit may now have several events. What a triaged event holds today is taken for what was triaged.
"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    with op.batch_alter_table("events") as events:
        events.drop_constraint("uq_events_project_id_sha_kind", type_="unique")
    op.create_index("ix_events_project_id_sha", "events", ["project_id", "sha"])
    op.add_column("announcements", sa.Column("size", sa.Double(), nullable=True))
    op.create_table(
        "triaged_changes",
        sa.Column("stream_id", sa.Integer(), nullable=False),
        sa.Column("slot", sa.Integer(), nullable=False),
        sa.Column("event_id", sa.Integer(), nullable=False),
        sa.Column("previous_sha", sa.Text(), nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("before", sa.Double(), nullable=False),
        sa.Column("after", sa.Double(), nullable=False),
        sa.Column("better", sa.Text(), nullable=False),
        sa.Column("triaged", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("stream_id", "slot", "event_id", name="pk_triaged_changes"),
        sa.ForeignKeyConstraint(
            ["stream_id", "slot"],
            ["series.stream_id", "series.slot"],
            "fk_triaged_changes_stream_id_slot",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(["event_id"], ["events.id"], "fk_triaged_changes_event_id", ondelete="CASCADE"),
    )
    op.create_index("ix_triaged_changes_event_id", "triaged_changes", ["event_id"])
    op.execute(
        """
        INSERT INTO triaged_changes (stream_id, slot, event_id, previous_sha, sha, "before", "after", better, triaged)
        SELECT c.stream_id, c.slot, c.event_id, c.previous_sha, e.sha, c."before", c."after", s.better, e.triaged
        FROM changes c JOIN events e ON e.id = c.event_id
        JOIN series s ON s.stream_id = c.stream_id AND s.slot = c.slot
        WHERE e.triaged IS NOT NULL
        """
    )
