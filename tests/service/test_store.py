import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import select, text, update

from paceline.errors import PacelineError
from paceline.evidence import Series
from paceline.wire import Identity
from paceline_app.background import TaskRunner
from paceline_app.service import Service
from paceline_app.settings import Settings
from paceline_app.store import projects, schema, tasks
from paceline_app.store.catalog import Catalog
from paceline_app.store.migrate import open_database
from tests.support.waiting import eventually


@pytest.fixture
def database(wound):
    return wound.database


@pytest.fixture
def enqueue(database):
    with database.write() as connection:
        project = projects.create(connection, "p", projects.ProjectSettings())

    def enqueue(subject="", delay=0):
        with database.write() as connection:
            tasks.enqueue(connection, project.id, "test", subject, delay)

    return enqueue


def runner(database, handler):
    return TaskRunner(Service(Settings(), database), {"test": lambda _service, _project, subject: handler(subject)})


def test_the_migrations_build_the_schema_that_the_code_describes(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_database_from_a_newer_release_is_refused(database):
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(PacelineError, match="newer Paceline"):
        open_database(database.url.render_as_string())


@pytest.mark.parametrize(
    ("url", "message"),
    [("paceline.db", "not a database URL"), ("mysql:///db", "not supported"), ("sqlite:///{}/a/b.db", "cannot open")],
)
def test_an_unusable_database_url_is_explained(url, message, tmp_path):
    with pytest.raises(PacelineError, match=message):
        open_database(url.format(tmp_path))


def test_a_burst_gives_one_task_and_a_request_during_it_gives_one_more(database, enqueue):
    done = []

    def handle(subject):
        done.append(subject)
        if len(done) == 1:
            enqueue()

    for _ in range(5):
        enqueue()
    task_runner = runner(database, handle)
    assert [task_runner.run_next() for _ in range(3)] == [True, True, False]


def test_concurrent_runners_do_each_task_once(database, enqueue):
    done = []
    for subject in range(20):
        enqueue(str(subject))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: runner(database, done.append).run_next(), range(30)))
    assert sorted(done, key=int) == [str(subject) for subject in range(20)]


def test_a_task_whose_lease_ran_out_goes_to_another_runner(database, enqueue):
    enqueue()
    with database.write() as connection:
        abandoned = tasks.claim(connection)
        database.clock.wind(seconds=59)
        assert tasks.claim(connection) is None
    database.clock.wind(seconds=1)
    with database.write() as connection:
        taken = tasks.claim(connection)
        tasks.finish(connection, abandoned)
        assert connection.scalar(select(schema.jobs.c.lease)) == taken.lease
        assert tasks.claim(connection) is None


def test_a_failing_task_waits_ever_longer_and_keeps_its_error(database, enqueue):
    enqueue()
    failing = runner(database, int)
    assert failing.run_next()
    for seconds in (2, 4, 8):
        enqueue()
        database.clock.wind(seconds=seconds - 0.1)
        assert not failing.run_next()
        database.clock.wind(seconds=0.1)
        assert failing.run_next()
    with database.read() as connection:
        assert "invalid literal" in connection.scalar(select(schema.jobs.c.error))


def test_an_endless_burst_puts_a_task_off_for_only_half_a_minute(database, enqueue):
    task_runner, ran = runner(database, str), []
    for _ in range(33):
        enqueue(delay=2)
        database.clock.wind(seconds=1)
        ran.append(task_runner.run_next())
    assert ran.index(True) == 31


def test_a_series_is_found_by_its_unit_too_and_one_that_is_not_there_is_never_taken_for_the_first():
    first, second, absent = (Identity.of(name, {}, "time") for name in ("first", "second", "absent"))
    series = [Series(identity, unit, "lower", False) for identity, unit in [(first, "s"), (second, "s"), (second, "B")]]
    known = Catalog(series, standings=[2, 1, 1], columns=[0, 1, 2])
    assert [known.column_of(second, unit) for unit in ("s", "B")] == [1, 2]
    for identity, unit in [(absent, "s"), (first, "B")]:
        with pytest.raises(LookupError, match=identity.name):
            known.column_of(identity, unit)


def test_a_project_whose_settings_cannot_be_read_holds_up_no_other(database, enqueue):
    with database.write() as connection:
        damaged = projects.create(connection, "damaged", projects.ProjectSettings())
        connection.execute(update(schema.projects).filter_by(id=damaged.id).values(settings={"unknown": 1}))
        tasks.enqueue(connection, damaged.id, "test", "of the damaged")
    enqueue("of the sound")
    done = []
    task_runner = runner(database, done.append)
    assert [task_runner.run_next() for _ in range(3)] == [True, True, False]
    assert done == ["of the sound"]
    with database.read() as connection:
        assert [(each.waiting, each.failing) for each in tasks.backlogs(connection) if each.kind == "test"] == [(1, 1)]


def test_the_threads_outlive_any_error(database, enqueue, caplog):
    struck, done = threading.local(), []

    class Faulty(TaskRunner):
        def run_next(self):
            if not getattr(struck, "once", False):
                struck.once = True
                raise RuntimeError("unforeseen")
            return super().run_next()

    enqueue("afterwards")
    with Faulty(Service(Settings(), database), {"test": lambda _service, _project, subject: done.append(subject)}):
        eventually(lambda: done)
    assert "unforeseen" in caplog.text
