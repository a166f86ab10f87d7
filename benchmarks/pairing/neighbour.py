"""A bursty neighbour: busy for a while with arithmetic and memory traffic, then idle, until its input closes."""

import random
import select
import sys
import time

MEAN_SPELL = 0.3  # Seconds, busy or idle.


def main() -> None:
    memory = bytearray(16 << 20)
    while not select.select([sys.stdin], [], [], random.expovariate(1 / MEAN_SPELL))[0]:
        end = time.monotonic() + random.expovariate(1 / MEAN_SPELL)
        while time.monotonic() < end:
            memory.reverse()
            sum(range(50_000))


if __name__ == "__main__":
    main()
