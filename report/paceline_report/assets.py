"""The files that every page needs. The service serves them, and a report holds them."""

from pathlib import Path

FOLDER = Path(__file__).parent / "static"
STYLESHEETS = (
    "frame.css",
    "controls.css",
    "tables.css",
    "drawings.css",
    "flame.css",
    "release.css",
    "compare_tables.css",
)
