"""What it takes to run the service unattended: limits, logs, metrics, backups and retention."""
