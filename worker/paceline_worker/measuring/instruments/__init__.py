"""Everything that is measured beside time. `passes` is the way in."""
