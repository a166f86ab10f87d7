"""Work that the service does in the background."""
