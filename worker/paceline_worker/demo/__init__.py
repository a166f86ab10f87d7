"""`paceline demo`: a small project's history, really measured and posted to a real service."""
