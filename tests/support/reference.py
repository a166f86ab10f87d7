"""Real result files and histories that are not ours to redistribute. REFERENCE_DATA names their folder."""

import os
from pathlib import Path

REFERENCE = Path(os.environ.get("REFERENCE_DATA") or "reference-data").resolve()
