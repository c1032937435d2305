"""A Ray cluster that touches no address but loopback. Import this before Ray, in a script."""

import inspect
import os
from contextlib import contextmanager

LOOPBACK = "127.0.0.1"


def _refuse_probe(*_):
    raise AssertionError("Ray was about to point a socket at a public name server.")


@contextmanager
def loopback_cluster(folder, nodes=1):
    """Yields the cluster, and its nodes besides the head."""
    # Without the first, Ray swaps loopback for the machine's own address.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_TMPDIR"] = str(folder)
    # Ray lowers its workers' priority, and on a busy machine they then wait for minutes.
    os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
    import ray
    from ray.cluster_utils import Cluster

    assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported too early."
    ray._private.services.node_ip_address_from_perspective = _refuse_probe
    # A head starts this server even with the dashboard and usage statistics off, and the server
    # then asks the cloud providers' metadata addresses where it runs. Tasks do not need it.
    ray._private.node.Node.start_api_server = lambda *_, **__: None

    # Newer versions would otherwise write a token into the home folder.
    has_tokens = "enable_token_auth" in inspect.signature(Cluster).parameters
    cluster = Cluster(enable_token_auth=False) if has_tokens else Cluster()
    # With a TPU, Ray would ask a metadata address about that too.
    node = {"node_ip_address": LOOPBACK, "resources": {"TPU": 0}, "include_log_monitor": False}
    node["num_cpus"] = 1  # Each core would get a worker, which takes seconds to start.
    try:
        cluster.add_node(include_dashboard=False, no_monitor=True, **node)
        yield cluster, [cluster.add_node(**node) for _ in range(nodes - 1)]
    finally:
        cluster.shutdown()
