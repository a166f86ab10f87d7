"""HTTP clients that keep cookies, as a browser does."""

import uuid
from datetime import UTC, datetime, timedelta

import httpx2

from paceline_app.auth.access import SESSION_COOKIE
from paceline_app.store import members, sessions
from paceline_app.store.sessions import Person, Session


def visitor(server, *tokens, **options):
    """A visitor who has signed in with each of `tokens`."""
    # With no connection kept alive there is nothing to close; with no TLS, no certificates to load.
    transport = httpx2.HTTPTransport(verify=False, limits=httpx2.Limits(max_keepalive_connections=0))
    client = httpx2.Client(base_url=server.url, transport=transport, trust_env=False, timeout=60, **options)
    for token in tokens:
        assert client.post("/signin", data={"token": token}).status_code == 303
    return client


def member(project, role):
    """A visitor with `role`, whose session is the one that a provider's approval would have begun."""
    name = uuid.uuid4().hex
    person = Person(name, f"{role}-{name}@example.org")
    with project.server.database.write() as connection:
        secret = sessions.create(connection, Session(person, [], datetime.now(UTC) + timedelta(hours=1)))
        members.add(connection, project.id, person.handle, role)
    return visitor(project.server, cookies={SESSION_COOKIE: secret})
