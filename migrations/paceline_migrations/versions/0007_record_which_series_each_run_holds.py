"""Record which series each run holds"""

import zlib
from collections import defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_BLOCK_SIZE, _SUMMARY_BYTES = 64, 13
_RUNS_AT_ONCE = 200


def upgrade() -> None:
    op.add_column("runs", sa.Column("slots", sa.LargeBinary(), nullable=False, server_default=""))
    _fill_runs(op.get_bind())


def _packed(slots: int) -> bytes:
    return zlib.compress(slots.to_bytes((slots.bit_length() + 7) // 8, "little"))


def _fill_runs(connection: sa.Connection) -> None:
    run_ids = connection.scalars(sa.text("SELECT id FROM runs ORDER BY id")).all()
    blocks = sa.text("SELECT run_id, block, data FROM summaries WHERE run_id BETWEEN :first AND :last")
    for start in range(0, len(run_ids), _RUNS_AT_ONCE):
        batch = run_ids[start : start + _RUNS_AT_ONCE]
        held: dict[int, int] = defaultdict(int)
        for run_id, block, data in connection.execute(blocks, {"first": batch[0], "last": batch[-1]}):
            held[run_id] |= sum(1 << offset for offset in data[::_SUMMARY_BYTES]) << block * _BLOCK_SIZE
        connection.execute(
            sa.text("UPDATE runs SET slots = :slots WHERE id = :id"),
            [{"id": run_id, "slots": _packed(held[run_id])} for run_id in batch],
        )
