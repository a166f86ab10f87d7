"""What every request and background task is given: the settings, the database and its clock."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import Depends, Request

from paceline_app.settings import Settings
from paceline_app.store.database import Database


@dataclass(frozen=True)
class Service:
    settings: Settings
    database: Database

    def now(self) -> datetime:
        return self.database.clock()


async def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


ServiceDep = Annotated[Service, Depends(service_of)]
