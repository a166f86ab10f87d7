"""The service's log and its Prometheus metrics, for any layer above to write to."""
