"""The Paceline worker: measures suites, reads result files and uploads runs."""
