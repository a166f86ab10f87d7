"""The REST API. Handlers check access and call the store or the analysis; they hold no logic of their own."""
