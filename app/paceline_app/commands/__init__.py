"""Commands that work on the database. Each module holds one, as `command`."""
