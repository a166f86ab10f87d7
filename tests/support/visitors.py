"""HTTP clients that keep cookies and fill in forms, as a browser does."""

import html
import re
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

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


def browsing(project, role=None):
    """A member with `role`, or else the holder of the project's token, at the project's pages."""
    client = member(project, role) if role else visitor(project.server, project.token)
    client.base_url, client.follow_redirects = f"{project.server.url}/p/{project.name}", True
    return client


@dataclass
class Form:
    """A form as a page had it, which can be sent at any later time."""

    client: httpx2.Client
    action: httpx2.URL
    fields: dict[str, list[str]] = field(default_factory=dict)

    def send(self, follow=True, **typed):
        """A field that is None is left out, as an unticked checkbox is."""
        data = {name: value for name, value in (self.fields | typed).items() if value is not None}
        return self.client.post(self.action, data=data, follow_redirects=follow)


def form_on(client, page, path, key=""):
    """The form that the macro `post` wrote with this path and key. `page` is an address or a response."""
    page = client.get(page) if isinstance(page, str) else page
    reader = _FormReader(client, page.url)
    reader.feed(page.text)
    (form,) = (form for form in reader.forms if form.fields.get("_form") == [f"{path} {key}"])
    return form


def notice(page):
    """The text at the top of a page that says what a form did, or why it was refused."""
    found = re.search(r'<div id="(?:outcome|refusal)".*?>(.*?)</div>', page.text, re.DOTALL)
    return _without_tags(found[1]) if found else ""


def words(page):
    """All that a page says, on one line."""
    return _without_tags(page.text)


def _without_tags(markup):
    return " ".join(html.unescape(re.sub(r"<.*?>", " ", markup, flags=re.DOTALL)).split())


def problems(page):
    """The messages that stand beside fields."""
    return [html.unescape(text) for text in re.findall(r'class="problem".*?>(.*?)</strong>', page.text)]


class _FormReader(HTMLParser):
    def __init__(self, client, url):
        super().__init__()
        self.client, self.url, self.forms = client, url, []
        self.fields, self.select, self.textarea = {}, None, None

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        name, is_ticked = given.get("name"), "checked" in given or given.get("type") not in ("checkbox", "radio")
        if tag == "form":
            self.forms.append(Form(self.client, self.url.join(given.get("action", ""))))
            self.fields = self.forms[-1].fields
        elif tag == "input" and is_ticked and "disabled" not in given:
            self.fields.setdefault(name, []).append(given.get("value", ""))
        elif tag == "select":
            self.select = name
        elif tag == "option" and ("selected" in given or self.select not in self.fields):
            self.fields[self.select] = [given.get("value", "")]
        elif tag == "textarea":
            self.textarea, self.fields[name] = name, [""]

    def handle_data(self, data):
        if self.textarea:
            self.fields[self.textarea] = [data.replace("\n", "\r\n")]

    def handle_endtag(self, tag):
        self.textarea = None
        if tag == "form":
            self.fields = {}
