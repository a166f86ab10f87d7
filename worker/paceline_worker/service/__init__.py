"""The client of the service: requests, credentials, delivery of runs with its spool, and the gate."""
