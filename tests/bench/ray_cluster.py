"""A real Ray cluster on loopback: a head that does no work, and workers with one CPU each."""

import os
import shutil
import signal
import socket
import subprocess
import sysconfig
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

#: The second keeps Ray on loopback, where it would otherwise look for the machine's own address.
SETTINGS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_SOON = '{"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}'


def kill(node):
    with suppress(ProcessLookupError):
        os.killpg(node.pid, signal.SIGKILL)
    node.wait()


@contextmanager
def ray_cluster(workers, hidden):
    """Yields the address and the workers. Under bubblewrap, they cannot see the folder `hidden`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with ExitStack() as stack:
        # A short path, as it holds sockets.
        home = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        # With no such file, Ray asks the clouds' metadata addresses which one it is on.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")

        def start(name, *flags, jail=()):
            ray = [Path(sysconfig.get_path("scripts"), "ray"), "start", "--block", "--num-gpus=0"]
            ray += ["--node-ip-address=127.0.0.1", "--object-store-memory=100000000"]
            ray += ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
            log = Path(home, f"{name}.log")
            node = subprocess.Popen(
                [*jail, *ray, *flags],
                cwd=home,
                env=os.environ | SETTINGS | {"HOME": home, "NODE": name, "PYTHONUNBUFFERED": "1"},
                stdout=stack.enter_context(log.open("w")),
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            stack.callback(kill, node)
            return node, log

        def wait_for(node, log):
            while "Ray runtime started" not in log.read_text():
                assert node.poll() is None, log.read_text()
                time.sleep(0.1)
            return node

        head = ["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={home}"]
        wait_for(*start("head", *head, "--num-cpus=0", f"--system-config={_SOON}", "--no-monitor"))
        jail = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", hidden] if shutil.which("bwrap") else []
        joining = f"--address=127.0.0.1:{port}", "--num-cpus=1"
        started = [start(f"worker{n}", *joining, jail=jail) for n in range(workers)]
        yield f"127.0.0.1:{port}", [wait_for(*one) for one in started]
