"""Looking after the database as a whole: backups, and dropping what is old."""
