"""The service's log: a line for each event, with the id of the request that caused it, and without secrets."""

import json
import logging
import re
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

from pydantic import SecretStr

from paceline_app.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_HIDDEN = "[secret]"
_SECRET_SHAPES = (
    r"pcl_[\w-]{20,}",
    r"(?:gh[pousr]_|github_pat_|glpat-)[\w.-]{16,}",
    r"(?<=[Bb]earer )[\w.~+/=-]{16,}",
    r"(?<=://)[^\s/:@]*:[^\s/@]+(?=@)",
)
_SHORTEST_SECRET = 6  # Hiding anything shorter would garble ordinary words.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def configure(settings: Settings) -> None:
    style = settings.log_format or ("text" if sys.stderr.isatty() else "json")
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(settings, as_json=style == "json"))
    logging.basicConfig(level=settings.log_level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # When the log's own disk is full, there is nowhere to say so.
    # An HTTP client logs whole addresses, and that of a chat hook is a secret.
    for chatty in ("httpx", "httpx2", "httpcore", "httpcore2", "authlib", "uvicorn", "alembic"):
        logging.getLogger(chatty).setLevel(logging.WARNING)


class _Formatter(logging.Formatter):
    """A record's `fields`, given as `extra={"fields": {...}}`, become keys of its JSON."""

    def __init__(self, settings: Settings, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json
        secrets = [value.get_secret_value() for _, value in settings if isinstance(value, SecretStr)]
        known = [re.escape(secret) for secret in secrets if len(secret) >= _SHORTEST_SECRET]
        self._secret = re.compile("|".join([*known, *_SECRET_SHAPES]))

    def format(self, record: logging.LogRecord) -> str:
        given = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        line = {
            key: self._secret.sub(_HIDDEN, value) if isinstance(value, str) else value
            for key, value in given.items()
            if value is not None
        }
        if self._as_json:
            return json.dumps(line)
        text = _CONTROL.sub(" ", f"{line['time']} {record.levelname} {line['message']}")
        text += f" [{line['request_id']}]" if "request_id" in line else ""
        return f"{text}\n{line['exception']}" if "exception" in line else text
