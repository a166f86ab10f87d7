"""A comparison as one HTML file, which holds its styles, scripts and downloads, and asks no host for anything."""

import base64
import dataclasses
import hashlib
from collections.abc import Iterable, Sequence

from markupsafe import Markup

from paceline.causes import exports
from paceline.comparison import Comparison, Row, urgency
from paceline.forges.links import ForgeLinks
from paceline.profiles import is_proven
from paceline.wire import Result, ResultFile
from paceline_report import assets, attachments
from paceline_report.environment import new_environment
from paceline_report.profiles import Download, ProfileView
from paceline_report.row_detail import RowDetail

_MOST_DETAILS = 300  # Each takes some tens of kilobytes.
_SCRIPTS = ("theme.js", "flame.js", "report.js")


def render_report(comparison: Comparison, files: Sequence[ResultFile], forge: ForgeLinks) -> str:
    """`files` are the paired results that were compared."""
    results = {(file.suite, result.identity): result for file in files for result in file.results}
    rows = sorted(comparison.rows, key=urgency)
    details = [_detail(row, results[row.suite, row.identity], comparison.head) for row in rows[:_MOST_DETAILS]]
    style, script = _joined(assets.STYLESHEETS), _joined(_SCRIPTS)
    policy = f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}"
    template = new_environment().get_template("report.html")
    return template.render(
        comparison=comparison,
        rows=rows,
        details=details,
        suites=[file.suite for file in files],
        on_forge=forge,
        policy=policy,
        style=Markup(style),
        script=Markup(script),
        icon=_data_url("image/svg+xml", (assets.FOLDER / "icon.svg").read_bytes()),
    )


def _detail(row: Row, result: Result, sha: str) -> RowDetail:
    base = result.baseline
    if (profile := ProfileView.of(base, result, is_proven(row), sha)) and profile.pair:
        name = str(row.identity)
        downloads = [
            Download(
                text,
                _data_url("application/json", exports.export(viewer, name, profile.pair.by_side)),
                exports.file_name(viewer, name),
            )
            for viewer, text in exports.VIEWER_NAMES.items()
        ]
        profile = dataclasses.replace(profile, downloads=downloads)
    return RowDetail(
        row=row,
        sha=sha,
        base=(base and base.samples) or [],
        head=result.samples or [],
        attached=attachments.compare(row, (base and base.attachments) or {}, result.attachments or {}),
        profile=profile,
    )


def _joined(names: Iterable[str]) -> str:
    return "\n".join((assets.FOLDER / name).read_text(encoding="utf-8") for name in names)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
