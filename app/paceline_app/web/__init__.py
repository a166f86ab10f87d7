"""The dashboard: pages rendered on the server from what `analysis` answers."""
