"""How often `paceline ab` finds a slowdown, and how often it finds one that is not there."""
