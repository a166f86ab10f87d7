"""The service's log: a line for each event, with the id of the request that caused it, and without secrets.

Modules log through the standard library, as the libraries do, and structlog renders every record. What is given as
`extra`, or bound with `structlog.contextvars`, becomes keys of the line.
"""

import logging
import os
import re
import sys
from datetime import UTC, datetime

import structlog
from pydantic import SecretStr
from structlog.typing import EventDict, Processor, WrappedLogger

from paceline import secrets
from paceline_app.settings import Settings

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def configure(settings: Settings) -> None:
    """Send the whole process's log to stderr."""
    handler = logging.StreamHandler()
    handler.setFormatter(formatter(settings))
    logging.basicConfig(level=settings.log_level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # When the log's own disk is full, there is nowhere to say so.
    # An HTTP client logs whole addresses, and that of a chat hook is a secret.
    for chatty in ("httpx", "httpx2", "httpcore", "httpcore2", "authlib", "uvicorn", "alembic"):
        logging.getLogger(chatty).setLevel(logging.WARNING)


def formatter(settings: Settings) -> logging.Formatter:
    """Renders a record as JSON or as text, with its secrets hidden."""
    style = settings.log_format or ("text" if sys.stderr.isatty() else "json")
    return structlog.stdlib.ProcessorFormatter(
        processors=[
            _standard_keys,
            structlog.contextvars.merge_contextvars,
            structlog.stdlib.ExtraAdder(),
            structlog.processors.format_exc_info,
            structlog.stdlib.ProcessorFormatter.remove_processors_meta,
            _redactor(_known_secrets(settings)),
            structlog.processors.JSONRenderer() if style == "json" else _as_text,
        ]
    )


def _standard_keys(_logger: WrappedLogger, _method: str, line: EventDict) -> EventDict:
    record: logging.LogRecord = line["_record"]
    return {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": line.pop("event"),
        **line,
    }


def _known_secrets(settings: Settings) -> list[str]:
    """The values of the secret settings, and of those `PACELINE_*` variables that are named like a forge's secrets."""
    known = [value.get_secret_value() for _, value in settings if isinstance(value, SecretStr)]
    for name, value in os.environ.items():
        is_secret = secrets.is_secret_name(name) or name.endswith("_WEBHOOK")
        if name.startswith("PACELINE_") and is_secret and not name.endswith(("_FILE", "_ID", "_URL")):
            known.append(value.strip())
    return known


def _redactor(known: list[str]) -> Processor:
    def redact(_logger: WrappedLogger, _method: str, line: EventDict) -> EventDict:
        return {
            key: secrets.redact(value, known) if isinstance(value, str) else value
            for key, value in line.items()
            if value is not None
        }

    return redact


def _as_text(_logger: WrappedLogger, _method: str, line: EventDict) -> str:
    text = _CONTROL.sub(" ", f"{line['time']} {line['level'].upper()} {line['message']}")
    if "request_id" in line:
        text += f" [{line['request_id']}]"
    if "exception" in line:
        text += f"\n{line['exception']}"
    return text
