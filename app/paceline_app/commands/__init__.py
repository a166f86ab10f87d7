"""The commands that work on the database rather than through the API. Each module holds one, as `command`."""
