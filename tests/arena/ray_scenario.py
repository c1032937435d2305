"""Two Ray nodes on loopback, of which one is killed with a chunk in hand. Writes what came of it.

It is a script, because Ray reads its switches at import and leaves threads behind.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path

from loopback_ray import loopback_cluster

import tournament_env as te

FOLDER = Path(sys.argv[1])
IN_HAND = FOLDER / "in-hand"


def wait_for(path):
    deadline = time.monotonic() + 200
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.05)


def agent_that_hangs_on(doomed):
    driver = os.getpid()

    def agent(layout, num_games, seed):
        if os.getpid() != driver:
            if ray.get_runtime_context().get_node_id() == doomed:
                IN_HAND.touch()
                wait_for(FOLDER / "never")
            wait_for(IN_HAND)  # Or the head might finish the job alone.
        return te.make_agent("greedy", layout, num_games, seed)

    return agent


def broken(layout, num_games, seed):
    agent = te.make_agent("greedy", layout, num_games, seed)
    agent.act = lambda *_: 1 / 0
    return agent


with loopback_cluster(FOLDER, nodes=2) as (cluster, (worker,)):
    import ray  # Not before the cluster has set its switches.

    # As it is on Linux for a user. The arena must itself keep its driver from the probe.
    ray._private.ray_constants.ENABLE_RAY_CLUSTER = True

    def kill_worker():
        wait_for(IN_HAND)
        cluster.remove_node(worker, allow_graceful=False)

    killer = threading.Thread(target=kill_worker, daemon=True)
    killer.start()
    agents = [agent_that_hangs_on(worker.node_id), "saboteur"]
    spread = te.evaluate("dragons", agents, 6000, players=2, ray=cluster.address)
    killer.join()
    alone = te.evaluate("dragons", agents, 6000, players=2)
    try:
        te.evaluate("dragons", [broken], 10, players=2, ray=cluster.address)
        failure = None
    except ValueError as error:
        failure = str(error)
    report = {
        "address": cluster.address,
        "nodes": [each["NodeManagerAddress"] for each in cluster.global_state.node_table()],
        "lost_with_a_chunk": IN_HAND.exists() and not worker.any_processes_alive(),
        "spread": spread,
        "alone": alone,
        "same_rows": spread.rows.equals(alone.rows),
        "failure": failure,
    }
    (FOLDER / "report.json").write_text(json.dumps(report))
