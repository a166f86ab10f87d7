"""The addresses of a project's pages, for everything that links to them from outside."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import quote, urlencode

from fastapi import Request

from paceline_app.service import Service


@dataclass(frozen=True)
class Links:
    project: str  # The project's own page.

    @classmethod
    def at(cls, root: str, project_name: str) -> Self:
        return cls(f"{root.rstrip('/')}/p/{project_name}")

    @classmethod
    def for_request(cls, request: Request, project_name: str) -> Self:
        service: Service = request.app.state.service
        return cls.at(service.settings.public_url or str(request.base_url), project_name)

    def pull(self, number: int) -> str:
        return f"{self.project}/pull/{number}"

    def run(self, run_id: int) -> str:
        return f"{self.project}/run/{run_id}"

    def comparison(self, base: str, head: str) -> str:
        return f"{self.project}/compare?{urlencode({'base': base, 'head': head}, quote_via=quote)}"

    def event(self, event_id: int) -> str:
        return f"{self.project}/event/{event_id}"

    def trend(self, name: str, testbed: str, suite: str) -> str:
        return f"{self.project}/trend?{urlencode({'name': name, 'testbed': testbed, 'suite': suite}, quote_via=quote)}"
