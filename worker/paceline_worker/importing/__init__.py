"""`paceline import`: histories that other tools kept, as runs."""
