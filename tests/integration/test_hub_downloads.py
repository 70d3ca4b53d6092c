"""The real client of the Hugging Face Hub, against a server on loopback."""

import hashlib
import http.server
import json
import os
import subprocess
import sys
import threading

import pytest
import transformers
from chats import TOOLS
from model_directories import CHATML, MESSAGES, write_model

COMMIT = "c" * 40
FILES = {
    "tokenizer_config.json": {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": "<|endoftext|>",
    },
    "special_tokens_map.json": {"additional_special_tokens": ["<|im_start|>", "<|im_end|>"]},
    "config.json": {"model_type": "qwen2"},
    "chat_template.jinja": CHATML,
    "additional_chat_templates/tool_use.jinja": "{{ bos_token or '' }}Tools" + CHATML,
}
# The client reads its environment when it is imported, so it runs in a separate process.
CLIENT_SCRIPT = """
import json, sys, time, tokenmill
time.sleep = lambda seconds: None  # Skips the client's backoff between retries.
try:
    template = tokenmill.ChatTemplate.from_pretrained("owner/model")
    result = template.encode(*json.loads(sys.argv[1]))["input_ids"].tolist()
except tokenmill.Error as error:
    result = str(error)
print(json.dumps(result))
"""


class HubHandler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        _, _, _, _, revision, file_name = self.path.split("/", 5)
        assert revision in ("main", COMMIT)
        path, statuses = self.server.model / file_name, self.server.statuses
        status = statuses.get(file_name) or statuses.get("*") or (200 if path.exists() else 404)
        content = path.read_bytes() if status == 200 else b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        if status == 200:
            self.send_header("ETag", f'"{hashlib.sha1(content).hexdigest()}"')
            self.send_header("X-Repo-Commit", COMMIT)
        elif status == 404 and not self.server.is_mirror:
            self.send_header("X-Error-Code", "EntryNotFound")
            self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


class MockHub(http.server.ThreadingHTTPServer):
    request_queue_size = 32

    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.model, self.home = write_model(directory / "model", FILES), directory / "home"
        # `statuses` forces an HTTP status for a file name, or for every file under the key "*".
        # A mirror omits the headers with which the Hub marks a 404 response as a missing file.
        self.statuses, self.is_mirror = {}, False

    def encode_chat(self, **variables):
        """Return the ids of a conversation with tools, or the error message."""
        environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        environment |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HOME": str(self.home),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "NO_PROXY": "127.0.0.1",
        }
        command = [sys.executable, "-c", CLIENT_SCRIPT, json.dumps([MESSAGES, TOOLS])]
        return json.loads(subprocess.check_output(command, env=environment | variables))

    def get_expected_ids(self):
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.model)
        return tokenizer.apply_chat_template(MESSAGES, tools=TOOLS)["input_ids"]


@pytest.fixture
def hub(tmp_path):
    with MockHub(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("is_mirror", [False, True])
def test_every_file_is_downloaded_and_then_served_from_the_cache(hub, is_mirror):
    hub.is_mirror, expected = is_mirror, hub.get_expected_ids()
    assert hub.encode_chat() == expected
    hub.statuses["*"] = 503
    assert hub.encode_chat(**({"HF_HUB_OFFLINE": "1"} if is_mirror else {})) == expected


@pytest.mark.parametrize(
    ("file_name", "status"),
    [
        ("tokenizer_config.json", 503),
        ("tokenizer_config.json", 403),
        ("additional_chat_templates/tool_use.jinja", 429),
    ],
)
def test_http_error_is_not_treated_as_a_missing_file(hub, file_name, status):
    hub.statuses[file_name] = status
    message = hub.encode_chat()
    assert f"cannot download {file_name}" in message
    assert str(status) in message


def test_a_partial_download_is_not_used_offline_and_is_completed_later(hub):
    hub.statuses["tokenizer_config.json"] = 403
    hub.encode_chat()
    assert "the Hub returned no tokenizer.json" in hub.encode_chat(HF_HUB_OFFLINE="1")
    hub.statuses.clear()
    assert hub.encode_chat() == hub.get_expected_ids()


def test_an_incomplete_cache_is_not_used_during_an_outage(hub):
    hub.encode_chat()
    next(hub.home.rglob("snapshots/*/tokenizer_config.json")).unlink()
    hub.statuses["*"] = 503
    assert "tokenizer_config.json is not cached" in hub.encode_chat()
