"""The machine that measures: its facts, cores and GPUs, and the processes and locks on it."""
