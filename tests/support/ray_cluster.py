"""A real Ray cluster on loopback. Each node has a home and a temporary folder of its own, as a host would."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.support.postgres import free_port

LOOPBACK = "127.0.0.1"
SETTINGS = {  # For nodes and for whatever connects to them.
    # Otherwise Ray swaps 127.0.0.1 for the address that leads to a public DNS server, and listens on that.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}
_FRUGAL = {
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_worker_niceness": "0",  # Or other tests would starve these.
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
}
_EVERY_NODE = {
    "node_ip_address": LOOPBACK,
    "num_cpus": 2,
    "resources": {"TPU": 0},  # So Ray asks no metadata service about them.
    "include_dashboard": False,
    "include_log_monitor": False,
    "no_monitor": True,
    "dashboard_agent_listen_port": 0,
}


class RayCluster(contextlib.AbstractContextManager):
    """A benchmark finds its node's name in the variable NODE. The first node is the head."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="ray")).resolve()  # pytest's is too long for a Unix socket.
        self._port = free_port()
        self.address = f"{LOOPBACK}:{self._port}"
        self._nodes = {}
        # Even with statistics off, a head reports once that they are off. That goes to a port where nobody listens.
        self._dead_end = socket.socket()
        self._dead_end.bind((LOOPBACK, 0))
        own = {"RAY_USAGE_STATS_REPORT_URL": f"http://{LOOPBACK}:{self._dead_end.getsockname()[1]}/"}
        own |= {"PATH": os.environ["PATH"], "HOME": str(self.folder), "RAY_TMPDIR": str(self.folder)}
        own["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))  # Its cargo needs that.
        self._log = self.folder / "start.log"
        with self._log.open("w") as log:
            self._starter = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("ray_nodes.py")],
                cwd=self.folder,
                env=SETTINGS | _FRUGAL | own,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )

    def __exit__(self, *_):
        _kill(_with_descendants([psutil.Process(self._starter.pid)]))
        self._starter.communicate()
        self._dead_end.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def add(self, name, **options):
        home = self.folder / name
        home.mkdir()
        # Without this file a head asks the clouds' metadata services where it is, even with statistics off.
        (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        role = {} if self._nodes else {"gcs_server_port": self._port}
        options = _EVERY_NODE | role | {"node_name": name, "plasma_directory": str(home)} | options
        variables = {"HOME": str(home), "TMPDIR": str(home), "NODE": name}
        print(json.dumps([variables, options]), file=self._starter.stdin, flush=True)
        reply = self._starter.stdout.readline()
        assert reply, self._log.read_text()
        self._nodes[name] = [psutil.Process(pid) for pid in json.loads(reply)]

    def has_queued_tasks(self):
        """Whether any task waits for room on a node."""
        print(json.dumps("queued"), file=self._starter.stdin, flush=True)
        return json.loads(self._starter.stdout.readline())

    def processes(self, name):
        return _with_descendants(self._nodes[name])

    def kill(self, name):
        """With no warning, as when a host loses power."""
        _kill(self.processes(name))


def _with_descendants(roots):
    found = list(roots)
    for root in roots:
        with contextlib.suppress(psutil.NoSuchProcess):
            found += root.children(recursive=True)
    return found


def _kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
