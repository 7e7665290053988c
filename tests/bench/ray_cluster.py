"""A real Ray cluster on loopback: a head that does no work, and two nodes with one CPU each."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # This keeps Ray on loopback, where it would otherwise look for the machine's own address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}


@contextmanager
def ray_cluster(hidden):
    """Yields its address, and a function that kills the node `worker1`.

    Under bubblewrap, the cluster cannot see the folder `hidden`.
    """
    jail = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", hidden] if shutil.which("bwrap") else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # With no such file, Ray asks the clouds' metadata addresses which one it is on.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        with subprocess.Popen(
            [*jail, sys.executable, __file__],
            cwd=home,
            env=os.environ | SETTINGS | {"HOME": home, "RAY_TMPDIR": home},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as keeper:
            address = next(line for line in keeper.stdout if line.startswith("127.0.0.1:"))
            yield address.strip(), lambda: print(file=keeper.stdin, flush=True)


def keep():
    """Runs the cluster until standard input is closed."""
    from ray.cluster_utils import Cluster

    cluster, small = Cluster(), {"object_store_memory": 100_000_000}
    alert = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}
    try:
        head = {"include_dashboard": False, "no_monitor": True}
        cluster.add_node(num_cpus=0, _system_config=alert, **head, **small)
        for name in ("worker0", "worker1"):
            os.environ["NODE"] = name
            node = cluster.add_node(num_cpus=1, **small)
        print(cluster.address, flush=True)
        if sys.stdin.readline():
            cluster.remove_node(node, allow_graceful=False)
        sys.stdin.read()
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    keep()
