"""Telling a Slack-compatible webhook of new regressions on trunk, once for each event unless it grows much."""

import html
import logging
import re

import httpx2

from paceline.facts import describe_changes
from paceline.forges.http import ForgeError, ForgeUnavailableError
from paceline.http import client_for, retry_after
from paceline.text import plural, short_sha
from paceline_app.analysis import events
from paceline_app.analysis.events import ChangeReport, EventReport
from paceline_app.auth.forge_secrets import read_secret
from paceline_app.links import Links
from paceline_app.service import Service
from paceline_app.store import notifiers
from paceline_app.store.events import unannounced
from paceline_app.store.projects import Project
from paceline_app.store.tasks import NotYetError

_MOST_EVENTS = 5  # In one message. Importing a long history finds many at once.
_MOST_CHANGES = 5
_OUTAGE_WAIT = 60

_log = logging.getLogger(__name__)
logging.getLogger("httpx2").setLevel(logging.WARNING)  # It logs each address, and a webhook's is a secret.


def announce(service: Service, project: Project, _subject: str) -> None:
    with service.database.read() as connection:
        notifier, news = notifiers.find(connection, project.id), unannounced(connection, project.id)
        reports = [events.get_event(connection, project, event_id) for event_id in list(news)[:_MOST_EVENTS]]
    if not notifier or not news:
        return
    links = Links.at(service.settings.public_url or "", project.name)
    parts = [_describe(project, report, links) for report in reports]
    if older := len(news) - len(reports):
        parts.append(_link(f"And {plural(older, 'earlier event')}", links.project))
    try:
        send(notifier.variable, "\n\n".join(parts), service.settings.forge_timeout_seconds)
    except ForgeError as error:
        _log.warning("%s: %s", project.name, error)
        with service.database.write() as connection:
            notifiers.note_outcome(connection, project.id, str(error))
        if isinstance(error, ForgeUnavailableError):
            raise NotYetError(error.retry_after or _OUTAGE_WAIT) from None
        raise NotYetError(service.settings.reconcile_seconds) from None
    with service.database.write() as connection:
        notifiers.mark_announced(connection, news)
        notifiers.note_outcome(connection, project.id, None)


def send(variable: str, text: str, timeout: float) -> None:
    """Post a message to the webhook in `variable`. Its address is a secret, so no error repeats it."""
    url = read_secret(variable)
    try:
        with client_for(url, timeout) as client:
            response = client.post(url, json={"text": text})
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, ValueError):
        raise ForgeError(f"{variable} does not hold a web address.") from None
    except httpx2.RequestError as error:
        raise ForgeUnavailableError(f"The webhook in {variable} did not answer ({type(error).__name__}).") from None
    message = f"The webhook in {variable} answered {response.status_code}."
    if response.status_code == 429 or response.is_server_error:
        raise ForgeUnavailableError(message, retry_after(response))
    if not response.is_success:
        raise ForgeError(message)


def _describe(project: Project, event: EventReport, links: Links) -> str:
    title = f"{plural(event.regression_count, 'regression')} in {project.name}"
    lines = [f":x: {_link(title, links.event(event.id))} {_where(event)}"]
    lines += [_code(event.title)] if event.title and not event.is_range else []
    worse = [change for change in event.changes if change.regression]
    for change in worse[:_MOST_CHANGES]:
        line = f"• {_code(str(change.identity))} on {_code(change.testbed)}: {change.change_text.figure}"
        is_apart = (change.previous, change.commit) != (event.previous, event.commit)
        lines.append(f"{line}, {_where(change)}" if is_apart else line)
    if len(worse) > _MOST_CHANGES:
        lines.append(f"• and {len(worse) - _MOST_CHANGES:,} more")
    if facts := {name: pair for change in worse for name, pair in change.facts_changed.items()}:
        lines.append(f"Changed at the same time, and may be the cause: {_code(describe_changes(facts), 1000)}")
    return "\n".join(lines)


def _where(found: EventReport | ChangeReport) -> str:
    previous, commit = _code(short_sha(found.previous)), _code(short_sha(found.commit))
    return f"between {previous} and {commit}" if found.is_range else f"at {commit}"


def _code(text: str, limit: int = 150) -> str:
    """In Slack's markup, where `<` starts mentions and links, and a code span cannot hold a backtick."""
    return "`" + html.escape(re.sub(r"[\s`]+", " ", text)[:limit], quote=False) + "`"


def _link(text: str, url: str) -> str:
    return f"<{url}|{text}>" if url.startswith("http") else text
