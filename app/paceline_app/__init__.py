"""The Paceline service: store, REST API, pages, bot and background jobs."""
