"""Store judged comparisons, in place of the outcomes that lists showed"""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    versions = op.create_table(
        "evidence_versions",
        sa.Column("project_id", sa.Integer(), nullable=False),
        sa.Column("pull_number", sa.Integer(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        _of_project("evidence_versions"),
        sa.PrimaryKeyConstraint("project_id", "pull_number", name=op.f("pk_evidence_versions")),
    )
    op.create_table(
        "judgements",
        sa.Column("project_id", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("judged", sa.DateTime(timezone=True), nullable=False),
        sa.Column("is_settled", sa.Boolean(), nullable=False),
        sa.Column("abridged", sa.LargeBinary(), nullable=False),
        sa.Column("whole", sa.LargeBinary(), nullable=False),
        _of_project("judgements"),
        sa.PrimaryKeyConstraint("project_id", "number", name=op.f("pk_judgements")),
    )
    op.create_index(op.f("ix_runs_project_id_pull_base"), "runs", ["project_id", "pull_base"])
    with op.batch_alter_table("pulls") as pulls:
        for name in ("status", "counts", "baselines_exact"):
            pulls.drop_column(name)
    projects = op.get_bind().scalars(sa.text("SELECT id FROM projects")).all()
    first = [
        {"project_id": project, "pull_number": number, "token": secrets.token_hex(8)}
        for project in projects
        for number in (-1, -2)
    ]
    op.bulk_insert(versions, first)


def _of_project(table: str) -> sa.ForeignKeyConstraint:
    name = op.f(f"fk_{table}_project_id")
    return sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=name, ondelete="CASCADE")
