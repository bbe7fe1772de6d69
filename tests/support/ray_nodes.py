"""A Ray cluster on loopback, in a process of its own. Each node has its own temporary folder.

It prints its address, then obeys lines on its standard input: `add NAME GPUS` and `kill NAME`.
"""

import os
import sys
import tempfile
from pathlib import Path

from ray.cluster_utils import Cluster

from evolve.executors.ray.embedded import loopback_only

if __name__ == "__main__":
    with loopback_only(), tempfile.TemporaryDirectory(dir="/tmp") as sockets:
        os.environ["RAY_TMPDIR"] = sockets
        # By default a node's death is noticed after a quarter of a minute. A slow answer is still waited for.
        os.environ |= {"RAY_health_check_period_ms": "200", "RAY_health_check_initial_delay_ms": "1000"}
        small = {"object_store_memory": 100 * 2**20}
        head = {"num_cpus": 0, "include_dashboard": False, **small}
        cluster, nodes = Cluster(initialize_head=True, head_node_args=head), {}
        print(cluster.address, flush=True)
        for order, name, *gpus in map(str.split, sys.stdin):
            if order == "add":
                os.environ["TMPDIR"] = str(Path(sys.argv[1], name))
                os.mkdir(os.environ["TMPDIR"])
                nodes[name] = cluster.add_node(num_cpus=2, num_gpus=int(gpus[0]), **small)
            else:
                cluster.remove_node(nodes[name], allow_graceful=False)
            print(nodes[name].node_id, flush=True)
        cluster.shutdown()
