"""A Ray cluster and an S3 server, on loopback only."""

import contextlib
import json
import secrets
import socket
import subprocess
import time
from pathlib import Path

ACCESS_KEY, SECRET_KEY = "MILLTESTKEY0001", "mill-test-secret-0001"
SEAWEEDFS_EXECUTABLE = Path(__file__).parents[2] / "build/s3/bin/weed"


def find_free_ports(count):
    with contextlib.ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


def wait_until(predicate, timeout=90, poll_interval=0.01):
    deadline = time.monotonic() + timeout
    while not predicate():
        assert time.monotonic() < deadline, f"timed out after {timeout} s"
        time.sleep(poll_interval)


def create_isolated_environment(home):
    """Return environment variables that disable cloud metadata queries and usage reporting."""
    # Without this file, Ray queries the cloud provider even when usage reporting is off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    return {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "NO_PROXY": "127.0.0.1,localhost",
        "no_proxy": "127.0.0.1,localhost",
    }


class S3Server:
    """A SeaweedFS server with the bucket `mill`."""

    def __init__(self, directory):
        # An HTTP port and a gRPC port for each of the four services in `start`. S3 is the last.
        self.directory, self.ports = directory, find_free_ports(8)
        self.url = f"http://127.0.0.1:{self.ports[-2]}"
        user = {
            "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
            "actions": ["Admin"],
        }
        (directory / "users.json").write_text(
            json.dumps({"identities": [{"name": "mill", **user}]})
        )

    def start(self):
        port_options = [
            service + suffix
            for service in ("master", "volume", "filer", "s3")
            for suffix in (".port", ".port.grpc")
        ]
        command = [
            *(
                SEAWEEDFS_EXECUTABLE,
                "server",
                "-s3",
                "-ip=127.0.0.1",
                "-ip.bind=127.0.0.1",
                f"-dir={self.directory}",
            ),
            *("-master.telemetry=false", "-s3.port.iceberg=0", "-volume.max=100"),
            *("-master.volumeSizeLimitMB=512", "-master.raftHashicorp"),
            f"-s3.config={self.directory}/users.json",
            *(f"-{name}={port}" for name, port in zip(port_options, self.ports, strict=True)),
        ]
        with (self.directory / "log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(self._is_writable, poll_interval=0.2)

    def create_client(self):
        import s3fs

        return s3fs.S3FileSystem(
            key=ACCESS_KEY, secret=SECRET_KEY, endpoint_url=self.url, use_listings_cache=False
        )

    def _is_writable(self):
        with contextlib.suppress(Exception):
            socket.create_connection(("127.0.0.1", self.ports[-2])).close()
            self.create_client().makedirs("mill", exist_ok=True)
            self.create_client().pipe("mill/probe", b"probe")
            return True
        return False

    def kill(self):
        self.process.kill()
        self.process.wait()


class RayCluster:
    """A head node with no CPUs, and worker nodes with one CPU each.

    Set the variables of `create_isolated_environment` before creating a cluster.
    """

    def __init__(self):
        from ray.cluster_utils import Cluster

        health_check_config = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}
        head = {"num_cpus": 0, "include_dashboard": False, "_system_config": health_check_config}
        self.cluster = Cluster(initialize_head=True, head_node_args=head)
        self.address = self.cluster.address
        assert self.address.startswith("127.0.0.1:")

    def add_node(self):
        self.cluster.add_node(num_cpus=1)

    def kill_node(self):
        self.cluster.remove_node(next(iter(self.cluster.worker_nodes)), allow_graceful=False)

    def kill(self):
        self.cluster.shutdown()
