"""Loopback servers for the real clients of the Hub, Google Cloud Storage and S3."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: object
    body: bytes


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = dict(parse_qsl(url.query))
        request = Request(self.command, unquote(url.path), query, self.headers, body)
        with self.server.lock:
            self.server.requests.append(request)
            status, content, headers = self.server.create_response(request)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = handle_request

    def log_message(self, *_):
        pass


class MockServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock = threading.Lock()
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self):
        self.requests, self.objects = [], {}
        # If set, the status of every response that would return or store object content.
        self.data_status = None

    def handle_error(self, *_):
        """Ignore errors, because gcsfs cancels requests whose response it no longer needs."""

    def close(self):
        self.shutdown()
        self.server_close()


def hash_content(content):
    return hashlib.sha1(content).hexdigest()


def create_range_response(request, content):
    match = re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", ""))
    return (206, content[int(match[1]) : int(match[2]) + 1], {}) if match else (200, content, {})


def list_keys(objects, prefix, delimiter):
    """Return the keys and the common prefixes of a listing."""
    keys, prefixes = [], set()
    for key in sorted(key for key in objects if key.startswith(prefix)):
        name, separator, _ = key[len(prefix) :].partition(delimiter or "\0")
        if separator:
            prefixes.add(prefix + name + separator)
        else:
            keys.append(key)
    return keys, sorted(prefixes)


class HubServer(MockServer):
    """The repository `datasets/owner/corpus`, with the branch `main`."""

    def reset(self):
        super().reset()
        self.commits = {}
        # Files to commit as soon as a client downloads anything.
        self.concurrent_changes = None
        self.commit_files({})

    def commit_files(self, changes):
        """Add a commit. `changes` maps each path to its content, or to None to delete it."""
        self.objects = {k: v for k, v in (self.objects | changes).items() if v is not None}
        self.head = hash_content(repr((len(self.commits), self.objects)).encode())
        self.commits[self.head] = self.objects

    def create_response(self, request):
        pattern = r"(?:/api)?/datasets/owner/corpus(?:/(\w+)/([^/]+)/?(.*))?"
        if not (match := re.fullmatch(pattern, request.path)):
            return 404, {}, {"X-Error-Code": "RepoNotFound"}
        action, revision, path = match.groups()
        commit = self.head if revision in (None, "main") else revision
        if (files := self.commits.get(commit)) is None:
            return 404, {}, {"X-Error-Code": "RevisionNotFound"}
        if action in (None, "revision"):
            return 200, {"id": "owner/corpus", "sha": commit}, {}
        if action in ("preupload", "commit"):
            return 200, self.receive_upload(action, request.body), {}
        if action == "resolve" and path in files:
            if self.concurrent_changes:
                self.commit_files(self.concurrent_changes)
                self.concurrent_changes = None
            error = self.data_status and (self.data_status, {}, {})
            return error or create_range_response(request, files[path])
        keys, prefixes = list_keys(files, path and f"{path}/", "/")
        entries = [{"type": "directory", "path": item[:-1], "oid": "0"} for item in prefixes] + [
            {"type": "file", "path": key, "size": len(files[key]), "oid": hash_content(files[key])}
            for key in keys
        ]
        if action == "tree" and (entries or not path):
            return 200, entries, {}
        return 404, {}, {"X-Error-Code": "EntryNotFound"}

    def receive_upload(self, action, body):
        if action == "preupload":
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            return {"files": [item | mode for item in json.loads(body)["files"]]}
        operations = [json.loads(line) for line in body.splitlines()[1:]]
        self.commit_files(
            {
                item["value"]["path"]: base64.b64decode(item["value"]["content"])
                if item["key"] == "file"
                else None
                for item in operations
            }
        )
        commit_url = f"{self.url}/datasets/owner/corpus/commit/{self.head}"
        return {"commitOid": self.head, "commitUrl": commit_url}


class GcsServer(MockServer):
    """Serves the same objects under every bucket name except `absent`, which does not exist.

    The client's account lacks the permission storage.buckets.get.
    """

    def describe_object(self, key):
        content = self.objects[key]
        return {
            "bucket": "bucket",
            "name": key,
            "size": len(content),
            "etag": hash_content(content),
        }

    def create_error(self, status):
        return status, {"error": {"code": status, "message": f"status {status}"}}, {}

    def create_response(self, request):
        pattern = r"(/download|/upload)?/storage/v1/b/([^/]+)(/o)?/?(.*)"
        transfer, bucket, is_object_request, key = re.fullmatch(pattern, request.path).groups()
        if bucket == "absent" or (key and key not in self.objects):
            return self.create_error(404)
        if not is_object_request or (transfer and self.data_status):
            return self.create_error(self.data_status if transfer else 403)
        if transfer == "/upload":
            boundary = b"\n" + request.body.partition(b"\n")[0]
            metadata, content = (
                part.partition(b"\n\n")[2] for part in request.body.split(boundary)[:2]
            )
            key = json.loads(metadata)["name"]
            self.objects[key] = content
        elif transfer:
            return create_range_response(request, self.objects[key])
        elif request.method == "DELETE":
            del self.objects[key]
            return 204, b"", {}
        if key:
            return 200, self.describe_object(key), {}
        query = request.query
        keys, prefixes = list_keys(self.objects, query.get("prefix", ""), query.get("delimiter"))
        items = list(map(self.describe_object, keys))
        return 200, {"kind": "storage#objects", "items": items, "prefixes": prefixes}, {}


class S3Server(MockServer):
    """The bucket `bucket`, for an access key whose policy allows only the objects `team/*`."""

    def create_error(self, status, code):
        return status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode(), {}

    def create_response(self, request):
        key = request.path.removeprefix("/bucket").removeprefix("/")
        prefix = request.query.get("prefix", "")
        is_absent = key and key not in self.objects and request.method in ("GET", "HEAD")
        # For a missing object, S3 returns 403 unless the caller may list the whole bucket.
        if not (key or prefix).startswith("team/") or is_absent:
            return self.create_error(403, "AccessDenied")
        if not key:
            return 200, self.format_listing(prefix, request.query.get("delimiter")), {}
        if request.method == "DELETE":
            self.objects.pop(key, None)
            return 204, b"", {}
        if self.data_status and request.method != "HEAD":
            return self.create_error(self.data_status, "UnsupportedOperation")
        if request.method == "PUT":
            self.objects[key] = request.body
            return 200, b"", {}
        status, content, _ = create_range_response(request, self.objects[key])
        return status, content, {"ETag": f'"{hash_content(self.objects[key])}"'}

    def format_listing(self, prefix, delimiter):
        keys, prefixes = list_keys(self.objects, prefix, delimiter)
        entries = [
            f"<Contents><Key>{escape(key)}</Key><Size>{len(self.objects[key])}</Size>"
            f'<ETag>"{hash_content(self.objects[key])}"</ETag></Contents>'
            for key in keys
        ]
        entries += [f"<CommonPrefixes><Prefix>{p}</Prefix></CommonPrefixes>" for p in prefixes]
        return f"<ListBucketResult>{''.join(entries)}</ListBucketResult>".encode()
