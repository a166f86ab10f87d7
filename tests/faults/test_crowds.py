import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import func, select

from paceline_app.store import schema, tasks
from tests.support.forked import ForkedServer
from tests.support.load import repeating, sizes
from tests.support.runs import pull_run, steady_trunk, trunk_run
from tests.support.waiting import eventually


@sizes("count", 30, 200)
def test_shards_that_arrive_at_once_while_people_read_are_each_stored_once(server, count):
    project = server.project(public=True)
    project.upload(*steady_trunk({"shared": 1.0}, count=5), pull_run(1, 4, {"shared": 1.0}))
    start = threading.Barrier(count)

    def send(index):
        # Neighbours measure the same new series, and every shard is sent twice, as after a lost reply.
        levels = {f"b{number}": 1.0 for number in range(index * 10, index * 10 + 20)}
        run = pull_run(1, 4, levels, push=1, shard={"index": index, "count": count})
        url = f"{server.url}/api/v1/projects/{project.name}/runs"
        with httpx2.Client(headers={"Authorization": f"Bearer {project.token}"}, **own_connection) as client:
            start.wait()
            return [client.post(url, json=run).status_code for _ in range(2)]

    def read():
        project.get("/pulls/1")
        project.holding().get("/runs")
        assert server.http.get(f"/p/{project.name}").status_code == 200

    own_connection = {"trust_env": False, "timeout": 120, "verify": httpx2.create_ssl_context()}
    with repeating(read, threads=3), ThreadPoolExecutor(count) as pool:
        assert list(pool.map(send, range(count))) == [[201, 200]] * count
    assert len(project.get("/runs", pull=1, limit=1000)["items"]) == count + 1
    assert project.get("/pulls/1")["awaiting"] == []
    own_series = select(schema.series.c.name).join(schema.streams).where(schema.streams.c.project_id == project.id)
    with server.database.read() as connection:
        names = sorted(connection.scalars(own_series))
    assert names == sorted(["shared", *(f"b{number}" for number in range(count * 10 + 10))])


@sizes("count", 100, 5000)
def test_one_client_posting_back_to_back_is_never_refused(sqlite_server, count):
    assert len(set(sqlite_server.project().upload(*(trunk_run(n, {"add": 1.0}) for n in range(count))))) == count


def test_a_project_whose_writes_are_stuck_holds_up_no_other(postgres_server):
    """More of its uploads wait than the service has threads or connections."""
    flooded, other = postgres_server.project(), postgres_server.project()
    with ThreadPoolExecutor(60) as pool:
        with postgres_server.database.write(flooded.id):
            waiting = [pool.submit(flooded.upload, trunk_run(number, {"add": 1.0})) for number in range(60)]
            eventually(lambda: metric(postgres_server, "paceline_requests_open") > 60)
            assert other.request("POST", "/runs", json=trunk_run(0, {"add": 1.0}), timeout=20).status_code == 201
            assert flooded.get("/runs")["items"] == []
        assert all(future.result() for future in waiting)


def test_an_upload_does_not_queue_behind_another_projects_flood(sqlite_server):
    flood = 60
    flooded, other = sqlite_server.project(), sqlite_server.project()
    other.get("/runs")
    with ThreadPoolExecutor(flood + 1) as pool:
        with sqlite_server.database.write():
            waiting = [pool.submit(flooded.upload, trunk_run(number, {"add": 1.0})) for number in range(flood)]
            eventually(lambda: metric(sqlite_server, "paceline_requests_open") > flood)
            late = pool.submit(other.upload, trunk_run(0, {"add": 1.0}))
            eventually(lambda: metric(sqlite_server, "paceline_requests_open") > flood + 1)
        stored_before_it = [future for future in waiting if future.result() < late.result()]
    assert len(stored_before_it) < flood / 4


def metric(server, name, **labels):
    samples = [s for family in text_string_to_metric_families(server.http.get("/metrics").text) for s in family.samples]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


@pytest.mark.parametrize(
    ("engine", "count"),
    [("postgres", 40), *(pytest.param(engine, 1000, marks=pytest.mark.soak) for engine in ("sqlite", "postgres"))],
)
def test_three_replicas_start_together_migrate_once_and_do_each_job_once(request, tmp_path, engine, count):
    url = request.getfixturevalue(engine).new_database() if engine == "postgres" else f"sqlite:///{tmp_path}/one.db"
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(3) as pool:
        replicas = list(pool.map(stack.enter_context, [ForkedServer(url) for _ in range(3)]))
        assert sum(replica.log.count("Migrated the database") for replica in replicas) == 1
        project = replicas[0].project()
        database = replicas[0].database
        with database.write() as connection:
            for number in range(count):
                tasks.enqueue(connection, project.id, "refresh-pull", str(number))

        def outstanding():
            with database.read() as connection:
                return connection.scalar(select(func.count()).select_from(schema.jobs))

        def attempts():
            return sum(metric(replica, "paceline_jobs_run_total", kind="refresh-pull") for replica in replicas)

        eventually(lambda: not outstanding() and attempts() >= count, seconds=300)
        assert attempts() == count
