"""What the service and the worker share: the wire schema, units, statistics and verdicts."""
