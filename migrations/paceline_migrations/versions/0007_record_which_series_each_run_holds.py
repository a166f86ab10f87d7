"""Record which series each run holds

Also index series by a hash, and never use a deleted project's, stream's or series' number again.
"""

import json
import zlib
from collections import defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_BLOCK_SIZE, _SUMMARY_BYTES = 64, 13
_RUNS_AT_ONCE = 200
_IS_JOINED = sa.text("joined_to IS NOT NULL")


def upgrade() -> None:
    op.add_column("runs", sa.Column("slots", sa.LargeBinary(), nullable=False, server_default=""))
    op.add_column("streams", sa.Column("slot_count", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("streams", sa.Column("vouched", sa.LargeBinary(), nullable=False, server_default=""))
    op.add_column("series", sa.Column("code", sa.BigInteger(), nullable=False, server_default="0"))
    connection = op.get_bind()
    _fill_runs(connection)
    for stream_id in connection.scalars(sa.text("SELECT id FROM streams")).all():
        _fill_stream(connection, stream_id)
    op.create_index("ix_series_stream_id_code_slot", "series", ["stream_id", "code", "slot"])
    op.create_index(
        "ix_series_stream_id_joined_to",
        "series",
        ["stream_id", "joined_to"],
        sqlite_where=_IS_JOINED,
        postgresql_where=_IS_JOINED,
    )
    if connection.dialect.name == "sqlite":
        for table in ("projects", "streams"):
            with op.batch_alter_table(table, recreate="always", table_kwargs={"sqlite_autoincrement": True}):
                pass


def _fill_stream(connection: sa.Connection, stream_id: int) -> None:
    own = {"stream": stream_id}
    series = sa.text("SELECT slot, name, CAST(params AS text), metric FROM series WHERE stream_id = :stream")
    codes = [
        own | {"slot": slot, "code": _code(name, json.loads(params), metric)}
        for slot, name, params, metric in connection.execute(series, own)
    ]
    if codes:
        connection.execute(sa.text("UPDATE series SET code = :code WHERE stream_id = :stream AND slot = :slot"), codes)
    vouched = 0
    trusted = sa.text("SELECT DISTINCT slots FROM runs WHERE stream_id = :stream AND trusted")
    for slots in connection.scalars(trusted, own):
        vouched |= int.from_bytes(zlib.decompress(slots), "little")
    connection.execute(
        sa.text("UPDATE streams SET slot_count = :count, vouched = :vouched WHERE id = :stream"),
        own | {"count": len(codes), "vouched": _packed(vouched)},
    )


def _code(name: str, params: dict[str, str], metric: str) -> int:
    rest = "\0".join([metric, *(text for param in sorted(params.items()) for text in param)])
    return zlib.crc32(name.encode()) << 31 | zlib.crc32(rest.encode()) >> 1


def _packed(slots: int) -> bytes:
    return zlib.compress(slots.to_bytes((slots.bit_length() + 7) // 8, "little")) if slots else b""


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
