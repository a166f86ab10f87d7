"""Finding a suite's benchmarks and timing them in child processes. Only `child` ever imports torch."""
