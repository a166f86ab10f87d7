"""Real result files and histories that are not ours to redistribute. CI has them beside the checkout."""

import os
from pathlib import Path

REFERENCE = Path(os.environ.get("REFERENCE_DATA") or Path(__file__).resolve().parents[3] / "shared" / "data")
