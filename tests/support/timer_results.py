"""Results shaped like those of PyTorch's example of Compare, in which `slow` takes six times as long from size 1000."""

import math
import random

ENVS, SIZES = ("master", "my_branch", "slow"), (10, 1000, 50_000)


def timer_results(seed=0, rounds=1, branch_cost=1.2):
    noise = random.Random(seed)
    found = []
    for env in ENVS:
        for threads in (4, 1):
            for size in SIZES:
                cost = {"my_branch": branch_cost, "slow": 6 if size >= 1000 else 1}.get(env, 1)
                levels = [
                    (2e-6 + size * 1e-8 / threads) * cost * math.exp(noise.gauss(0, 0.005)) for _ in range(rounds)
                ]
                params = {"sub_label": "plain", "description": f"size: {size}", "env": env, "num_threads": threads}
                samples = [level * noise.gauss(1, 0.01) for level in levels for _ in range(8)]
                processes = [number for number in range(rounds) for _ in range(8)] if rounds > 1 else None
                found.append({"name": "add", "params": params, "samples": samples, "processes": processes})
    return found
