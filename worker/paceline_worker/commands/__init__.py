"""Commands that need no database. Each module holds one, as `command`."""
