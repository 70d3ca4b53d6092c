"""The local Ray instance that tokenmill starts when no address is set."""

import json
import os
import subprocess
import sys

from services import create_isolated_environment
from support import DEMO_DIRECTORY

# Ray's API server is the process that queries the cloud's metadata address. The mock prevents
# that server from starting, and the isolated HOME would also prevent the query.
SCRIPT = """
import json, sys
from unittest import mock
import ray, psutil, tokenmill

addresses = set()

def record_listening_addresses(*_):
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        try:
            sockets = process.net_connections("tcp")
        except psutil.Error:
            continue
        addresses.update(entry.laddr.ip for entry in sockets if entry.status == "LISTEN")

with mock.patch("ray._private.services.start_api_server", return_value=("", None)) as api_server:
    recipe = json.loads(sys.argv[1])
    data = tokenmill.prepare(recipe, engine="ray", progress=record_listening_addresses)
print(json.dumps([len(data), api_server.call_count, sorted(addresses)]))
"""


def test_local_ray_listens_on_loopback_and_starts_no_api_server(tmp_path):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("RAY_")}
    environment |= create_isolated_environment(tmp_path)
    del environment["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"]
    recipe = {
        "sources": {"web": {"paths": str(DEMO_DIRECTORY / "corpus.jsonl")}},
        "fields": {"text": {"type": "text", "tokenizer": str(DEMO_DIRECTORY)}},
        "output": {"path": str(tmp_path / "out")},
    }
    output = subprocess.check_output(
        [sys.executable, "-c", SCRIPT, json.dumps(recipe)], env=environment, timeout=300
    )
    row_count, api_server_count, addresses = json.loads(output.splitlines()[-1])
    assert (row_count, api_server_count) == (13, 0)
    assert addresses
    assert set(addresses) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
