"""Writes the references and the examples that are made from the code: `make reference`."""

import json
import tempfile
from pathlib import Path

from paceline_app.server.application import create_app
from paceline_app.service import Service
from paceline_app.settings import Settings
from paceline_app.store.database import Database
from tests.promises import examples
from tests.promises.contract import commands

DOCS = Path(__file__).resolve().parents[2] / "docs"


def application(folder):
    return create_app(Service(Settings(), Database(f"sqlite:///{folder}/unused.db")))


def api_description():
    with tempfile.TemporaryDirectory() as folder:
        return application(folder).openapi()


def command_reference():
    sections = [f"## {context.command_path}\n\n```text\n{context.get_help()}\n```\n" for context in commands()]
    return "\n".join(
        ["# Commands\n\nWhat `--help` prints for each command. `make reference` writes this page.\n", *sections]
    )


def write():
    (DOCS / "openapi.json").write_text(json.dumps(api_description(), indent=1, ensure_ascii=False) + "\n")
    (DOCS / "commands.md").write_text(command_reference())
    for path, text in examples.generated().items():
        path.write_text(text)


if __name__ == "__main__":
    write()
