"""How noisy this host is, and what would quieten it."""
