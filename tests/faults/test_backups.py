import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest
from alembic.script import ScriptDirectory
from click.testing import CliRunner
from sqlalchemy import func, select

from paceline.cli import cli
from paceline.errors import PacelineError
from paceline.wire import Run
from paceline_app.ingest import store_run
from paceline_app.maintenance import backup
from paceline_app.store import checks, migrate, projects, schema, tokens
from paceline_app.store.database import Database
from tests.support.first_release import as_first_release_left_it
from tests.support.forked import ForkedServer
from tests.support.load import Uploads, numbered_run, repeating, stored_numbers
from tests.support.runs import pull_run
from tests.support.service import RemoteProject


def test_a_backup_taken_under_load_restores_to_a_service_that_goes_on(new_database_url, tmp_path):
    file, restored = tmp_path / "backup.db", new_database_url()
    with ForkedServer(new_database_url()) as server:
        project = server.project()
        uploads = Uploads(project)
        with repeating(uploads.send_one, threads=2):
            uploads.await_more(5)
            before = set(uploads.acknowledged)
            backup.back_up(server.env["PACELINE_DB"], file)
            uploads.await_more(1)
        assert not uploads.refusals
    assert ([path.name for path in tmp_path.iterdir()], file.stat().st_mode & 0o777) == (["backup.db"], 0o600)
    backup.restore(file, restored)
    with ForkedServer(restored) as server:
        project = RemoteProject(server, project.id, project.name, project.token)
        project.upload(numbered_run(10**5))
        assert before | {10**5} <= stored_numbers(project)
        server.project()
    with pytest.raises(PacelineError, match="has projects already"):
        backup.restore(file, restored)


def contents(url):
    with contextlib.closing(Database(url)) as database, database.read() as connection:
        renewed = (schema.jobs, schema.evidence_versions)  # A restore has everything judged afresh.
        tables = [table for table in schema.metadata.sorted_tables if table not in renewed]
        nulls = connection.scalar(select(func.count()).where(schema.checks.c.other_jobs.is_(None)))
        return nulls, [connection.execute(select(table).order_by(*table.primary_key)).all() for table in tables]


def test_a_database_moves_between_the_engines_unchanged(postgres, tmp_path):
    first, second = f"sqlite:///{tmp_path}/first.db", postgres.new_database()
    with contextlib.closing(migrate.open_database(first)) as database:
        with database.write() as connection:
            project = projects.create(connection, "p", projects.ProjectSettings())
            checks.set_reported(connection, project.id, 1, "abc", "clean")  # Leaves a JSON column NULL.
        for run in (numbered_run(0), pull_run(1, 0, {"µ": "failed"})):
            store_run(database, project, Run.model_validate(run))
    assert CliRunner().invoke(cli, ["backup", f"{tmp_path}/one", "--db", first]).exit_code == 0
    assert CliRunner().invoke(cli, ["backup", "--restore", f"{tmp_path}/one", "--db", second]).exit_code == 0
    backup.back_up(second, tmp_path / "two")
    assert contents(first) == contents(second) == contents(f"sqlite:///{tmp_path}/two")


def test_restoring_an_earlier_releases_backup_claims_to_keep_no_copy(tmp_path, caplog):
    as_first_release_left_it(f"sqlite:///{tmp_path}/old.db", tmp_path)
    backup.restore(tmp_path / "old.db", f"sqlite:///{tmp_path}/new.db")
    with contextlib.closing(Database(f"sqlite:///{tmp_path}/new.db")) as database, database.read() as connection:
        assert projects.any_exist(connection)
    assert "is kept as" not in caplog.text


def test_a_backup_neither_overwrites_a_file_nor_makes_up_a_database(tmp_path):
    (notes := tmp_path / "notes").write_text("Not a database, and long enough for SQLite to see that. " * 9)
    with pytest.raises(PacelineError, match="exists already"):
        backup.back_up(f"sqlite:///{tmp_path}/a.db", notes)
    with pytest.raises(PacelineError, match="there is no database"):
        backup.back_up(f"sqlite:///{tmp_path}/misspelt.db", tmp_path / "copy")
    with pytest.raises(PacelineError, match="not a database"):
        backup.restore(notes, f"sqlite:///{tmp_path}/a.db")
    assert list(tmp_path.iterdir()) == [notes]


def test_a_newer_database_is_left_byte_for_byte(tmp_path):
    file = tmp_path / "newer.db"
    with contextlib.closing(sqlite3.connect(file)) as connection:
        connection.executescript("CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('z')")
    before = file.read_bytes()
    with pytest.raises(PacelineError, match="newer Paceline"):
        migrate.open_database(f"sqlite:///{file}")
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], before)


@pytest.fixture
def upgrade_with(tmp_path, monkeypatch):
    """Opens a database with one token under a release that has one more migration, and counts the tokens."""
    url = f"sqlite:///{tmp_path}/paceline.db"
    with contextlib.closing(migrate.open_database(url)) as database, database.write() as connection:
        tokens.create(connection, projects.create(connection, "p", projects.ProjectSettings()).id, ["read"])
    config = migrate.migrations()
    scripts = ScriptDirectory.from_config(config)
    config.set_main_option("script_location", str(shutil.copytree(scripts.dir, tmp_path / "migrations")))
    monkeypatch.setattr(migrate, "migrations", lambda: config)

    def upgrade(statement):
        Path(tmp_path, "migrations/versions/next.py").write_text(
            f"from alembic import op\nrevision, down_revision = 'next', {scripts.get_current_head()!r}\n"
            f"def upgrade():\n    {statement}\n"
        )
        return contextlib.closing(migrate.open_database(url))

    return upgrade


def tokens_and_revision(file):
    with contextlib.closing(sqlite3.connect(file)) as connection:
        return connection.execute("SELECT (SELECT count(*) FROM tokens), version_num FROM alembic_version").fetchone()


def test_sqlite_is_copied_first_and_rebuilding_a_table_keeps_the_rows_that_refer_to_it(upgrade_with, tmp_path):
    _, old = tokens_and_revision(tmp_path / "paceline.db")
    with upgrade_with("with op.batch_alter_table('projects', recreate='always'): pass") as database:
        assert tokens_and_revision(tmp_path / "paceline.db") == (1, "next")
        with database.write() as connection:
            connection.execute(schema.projects.delete())
    assert tokens_and_revision(tmp_path / "paceline.db") == (0, "next")  # Foreign keys hold again.
    assert tokens_and_revision(tmp_path / f"paceline.db.schema-{old}") == (1, old)


def test_a_migration_that_leaves_orphans_is_undone(upgrade_with, tmp_path):
    before = tokens_and_revision(tmp_path / "paceline.db")
    with pytest.raises(PacelineError, match="left tokens without their projects"):
        upgrade_with("op.execute('DELETE FROM projects')")
    assert tokens_and_revision(tmp_path / "paceline.db") == before
