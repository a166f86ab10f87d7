"""The service in this process, on a clock that the test winds. Background tasks run only when the test says so."""

from datetime import UTC, datetime, timedelta
from typing import Any, Self

from fastapi.testclient import TestClient

from paceline_app.background import TaskRunner
from paceline_app.server.application import create_app
from paceline_app.service import Service
from paceline_app.settings import Settings
from paceline_app.store.migrate import open_database
from tests.support.service import Server


class WoundClock:
    """Moves when it is wound, and by `tick` at each reading, so that no two things happen at the same time."""

    def __init__(self) -> None:
        self.time = datetime.now(UTC)
        self.tick = timedelta(microseconds=1)

    def __call__(self) -> datetime:
        self.time += self.tick
        return self.time

    def wind(self, **duration: float) -> None:
        self.time += timedelta(**duration)


class WoundServer(Server):
    log = ""  # pytest captures it.

    def __init__(self, database_url: str, **settings: Any) -> None:
        self.clock = WoundClock()
        self.database = open_database(database_url, clock=self.clock)
        self.service = Service(Settings(db=database_url, **settings), self.database)
        self.http = TestClient(create_app(self.service))
        self.url = str(self.http.base_url)
        self.runner = TaskRunner(self.service)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def after(self, **duration: float) -> None:
        """Let that much time pass, then run every background task that is due."""
        self.clock.wind(**duration)
        while self.runner.run_next():
            continue
