"""A program that starts one Ray node for each line of its input, and answers with the ids of that node's processes.

To the line "queued" it answers whether any task waits for room.

`ray start` will not do: told to stay on loopback, it starts no second node.
"""

import json
import os
import sys

from ray.autoscaler.v2.sdk import get_cluster_resource_state
from ray.cluster_utils import Cluster

if __name__ == "__main__":
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    cluster = Cluster()
    for line in sys.stdin:
        if json.loads(line) == "queued":
            state = get_cluster_resource_state(cluster.head_node.get_gcs_client())
            print(json.dumps(bool(state.pending_resource_requests)), file=replies)
            continue
        variables, options = json.loads(line)
        os.environ.update(variables)
        node = cluster.add_node(**options)
        print(json.dumps([one.process.pid for kind in node.all_processes.values() for one in kind]), file=replies)
