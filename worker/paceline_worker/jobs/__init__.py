"""`paceline worker`: leases jobs from the service, and runs each in a process with limits."""
