"""One side measured by plain `blocked_autorange`. Arguments: the checkout, and the seconds for each operation."""

import json
import runpy
import sys

if __name__ == "__main__":
    timers = runpy.run_path(f"{sys.argv[1]}/operations.py")["bench_operations"]()
    measured = [timer.blocked_autorange(min_run_time=float(sys.argv[2])) for timer in timers]
    print(json.dumps({measurement.label: measurement.times for measurement in measured}))
