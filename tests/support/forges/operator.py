"""What an operator does to connect a project to a stand-in."""

from click.testing import CliRunner

from paceline.cli import cli
from tests.support.forges.github import APP_ID, key
from tests.support.forges.standin import TOKEN, WEBHOOK_SECRET


def secrets():
    tokens = dict.fromkeys(("PACELINE_GITHUB_TOKEN", "PACELINE_GITLAB_TOKEN"), TOKEN)
    app_key = key("app").as_pem(private=True).decode()
    return tokens | {"PACELINE_GITHUB_APP_KEY": app_key, "PACELINE_WEBHOOK_SECRET": WEBHOOK_SECRET}


def forge_command(database_url, *arguments):
    return CliRunner().invoke(cli, ["forge", *arguments, "--db", database_url])


def connect(database_url, project_name, forge, *flags):
    flags += {"app": ("--app-id", APP_ID), "job": ("--from-ci",)}.get(forge.caller, ())
    address = f"{forge.url}/{forge.repository}"
    result = forge_command(database_url, "connect", project_name, address, "--kind", forge.kind, *flags)
    assert result.exit_code == 0, (result.output, result.exception)
