"""Every address that a page links to is made here, so that the service can run under a path prefix."""

from collections.abc import Iterable
from urllib.parse import quote, urlencode

from fastapi import Request

from paceline_app.api.routes import PROJECT_PREFIX
from paceline_app.store.projects import Project
from paceline_app.web import assets


class Urls:
    """Makes a request's addresses. In a query, None and "" leave a parameter out, and a list repeats it."""

    def __init__(self, request: Request, project: Project | None = None) -> None:
        self._request = request
        self._root: str = request.scope.get("root_path", "").rstrip("/")
        self._project = project
        self.path = quote(request.scope["path"].removeprefix(self._root))

    def site(self, path: str, /, **query: object) -> str:
        return self._root + path + _query(query.items())

    def page(self, path: str = "", /, **query: object) -> str:
        """A page of the project."""
        assert self._project
        return self.site(f"/p/{self._project.name}{path}", **query)

    def api(self, path: str, /, **query: object) -> str:
        """A route of the project, which takes a browser's session too."""
        assert self._project
        return self.site(PROJECT_PREFIX.format(project=self._project.name) + path, **query)

    def here(self, **changes: object) -> str:
        """This page with some parameters changed. Any change starts again from its first rows."""
        return self.site(self.path) + _query([*self.kept(*changes), *changes.items()])

    def kept(self, *dropped: str) -> list[tuple[str, str]]:
        return [pair for pair in self._request.query_params.multi_items() if pair[0] not in (*dropped, "page")]

    def asset(self, name: str) -> str:
        return self.site(f"/static/{assets.version_of(name)}/{name}")


def _query(pairs: Iterable[tuple[str, object]]) -> str:
    query = urlencode([pair for pair in pairs if pair[1] not in (None, "")], doseq=True, quote_via=quote)
    return f"?{query}" if query else ""
