"""What Paceline says on pull requests."""
