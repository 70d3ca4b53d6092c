"""huggingface_hub, gcsfs and s3fs as tokenmill uses them, against mocks on loopback."""

import concurrent.futures
import contextlib
import io
import json
import multiprocessing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import store_client
import tokenmill
from services import create_isolated_environment
from store_mocks import GcsServer, HubServer, S3Server
from support import DEMO_DIRECTORY, read_stored_texts, run_cli

HUB_URL = "hf://datasets/owner/corpus"
ROOT_URLS = {"hub": f"{HUB_URL}/team", "gcs": "gs://bucket/team", "s3": "s3://bucket/team"}


def encode_row(text):
    return json.dumps({"text": text}).encode() + b"\n"


@pytest.fixture(scope="module")
def running_servers():
    with contextlib.ExitStack() as stack:
        types = {"hub": HubServer, "gcs": GcsServer, "s3": S3Server}
        yield {
            name: stack.enter_context(contextlib.closing(server_type()))
            for name, server_type in types.items()
        }


@pytest.fixture
def servers(running_servers):
    for server in running_servers.values():
        server.reset()
    return running_servers


@pytest.fixture(scope="module")
def environment(running_servers, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    return create_isolated_environment(home) | {
        "HF_ENDPOINT": running_servers["hub"].url,
        "HF_HOME": str(home),
        "HF_HUB_DISABLE_XET": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        "AWS_ENDPOINT_URL": running_servers["s3"].url,
        "STORAGE_EMULATOR_HOST": running_servers["gcs"].url,
        # With the next five variables, gcsfs looks for no credentials, probes no metadata server,
        # and uses no gRPC.
        "FSSPEC_GS": '{"token": "anon"}',
        "FSSPEC_GCS": '{"token": "anon"}',
        "GCSFS_NO_TELEMETRY": "1",
        "NO_GCE_CHECK": "true",
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        "TOKENMILL_RETRY_SECONDS": "2",
    }


@pytest.fixture(scope="module")
def client_process(environment):
    context = multiprocessing.get_context("spawn")
    initializer = store_client.configure_process
    with concurrent.futures.ProcessPoolExecutor(1, context, initializer, (environment,)) as pool:
        yield pool


@pytest.fixture
def prepare_texts(client_process, tmp_path):
    def prepare_texts(source, output=tmp_path / "out"):
        return client_process.submit(
            store_client.prepare_texts, source, str(output), DEMO_DIRECTORY
        ).result()

    return prepare_texts


def add_objects(server, objects):
    server.commit_files(objects) if isinstance(server, HubServer) else server.objects.update(
        objects
    )


@pytest.mark.parametrize("store", ROOT_URLS)
def test_remote_glob_input_and_remote_output_round_trip(store, servers, prepare_texts):
    parquet = io.BytesIO()
    pq.write_table(pa.table({"text": ["two"]}), parquet)
    objects = {
        "team/data/a.jsonl": encode_row("one"),
        "team/data/a2.parquet": parquet.getvalue(),
        "team/data/b.jsonl": encode_row("not matched"),
        "other/a.jsonl": encode_row("private"),
    }
    add_objects(servers[store], objects)
    for _ in range(2):
        assert prepare_texts(f"{ROOT_URLS[store]}/data/a*", f"{ROOT_URLS[store]}/out") == [
            "one",
            "two",
        ]
    assert "team/out/manifest.json" in servers[store].objects


@pytest.mark.parametrize("store", ROOT_URLS)
def test_missing_file_is_reported(store, servers, prepare_texts):
    with pytest.raises(FileNotFoundError, match=r"team/none\.jsonl: cannot open"):
        prepare_texts(f"{ROOT_URLS[store]}/none.jsonl")


@pytest.mark.parametrize("store", ROOT_URLS)
@pytest.mark.parametrize("status", [403, 410])
def test_a_permanent_error_is_not_retried(store, status, servers, prepare_texts):
    server = servers[store]
    add_objects(server, {"team/a.jsonl": encode_row("one")})
    server.data_status = status
    with pytest.raises(OSError, match="access was refused" if status == 403 else "cannot read"):
        prepare_texts(f"{ROOT_URLS[store]}/a.jsonl")
    assert sum("Range" in request.headers for request in server.requests) == 1


def test_a_hub_directory_is_listed_once_at_one_commit(servers, prepare_texts):
    hub, texts = servers["hub"], [f"row {index}" for index in range(300)]
    hub.commit_files({f"data/{i:03}.jsonl": encode_row(text) for i, text in enumerate(texts)})
    hub.concurrent_changes = {"data/298.jsonl": None, "data/299.jsonl": encode_row("changed")}
    assert prepare_texts(f"{HUB_URL}/data") == texts
    api_paths = [request.path for request in hub.requests if request.path.startswith("/api")]
    assert sum(path.endswith("/data") for path in api_paths) == 1
    assert len(api_paths) <= 6


def test_only_a_commit_that_modifies_an_input_changes_the_job_identity(
    servers, prepare_texts, tmp_path
):
    hub = servers["hub"]
    hub.commit_files({"a.jsonl": encode_row("one")})
    first_commit = hub.head
    assert prepare_texts(f"{HUB_URL}/a.jsonl") == ["one"]
    hub.commit_files({"README.md": b"unrelated"})
    assert prepare_texts(f"{HUB_URL}/a.jsonl") == ["one"]
    hub.commit_files({"a.jsonl": encode_row("two")})
    with pytest.raises(tokenmill.UsageError, match="inputs"):
        prepare_texts(f"{HUB_URL}/a.jsonl")
    assert prepare_texts(f"{HUB_URL}/a.jsonl", tmp_path / "new") == ["two"]
    assert prepare_texts(f"{HUB_URL}@{first_commit}/a.jsonl", tmp_path / "old") == ["one"]


def test_ray_workers_read_the_commit_of_their_driver(servers, environment, tmp_path, monkeypatch):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    hub = servers["hub"]
    hub.commit_files({"a.jsonl": encode_row("one")})
    hub.concurrent_changes = {"a.jsonl": encode_row("changed")}
    run_cli(
        "prepare",
        HUB_URL,
        "--tokenizer",
        DEMO_DIRECTORY,
        "--output",
        f"{HUB_URL}/out",
        "--engine",
        "ray",
    )
    for key, content in hub.objects.items():
        (tmp_path / key).parent.mkdir(exist_ok=True)
        (tmp_path / key).write_bytes(content)
    assert read_stored_texts(tokenmill.Dataset(tmp_path / "out")) == ["one"]


@pytest.mark.parametrize("store", ["gcs", "s3"])
@pytest.mark.parametrize(
    "marker",
    [{"/": b""}, {"/": b"placeholder"}, {"": b""}, {"_$folder$": b""}, {"//": b""}],
    ids=repr,
)
def test_directory_marker_objects_are_ignored(store, marker, servers, prepare_texts):
    directories = "team/in", "team/in/deep", "team/out"
    objects = {name + suffix: content for name in directories for suffix, content in marker.items()}
    objects.pop("team/out", None)
    objects |= {"team/in/a.jsonl": encode_row("one"), "team/in/deep/b.jsonl": encode_row("two")}
    add_objects(servers[store], objects)
    assert prepare_texts(f"{ROOT_URLS[store]}/in", f"{ROOT_URLS[store]}/out") == ["one", "two"]


@pytest.mark.parametrize("store", ["gcs", "s3"])
def test_a_key_with_two_slashes_is_never_skipped(store, servers, prepare_texts):
    objects = {"team/": b"", "team/a.jsonl": encode_row("one"), "team//b.jsonl": encode_row("two")}
    add_objects(servers[store], objects)
    with pytest.raises(OSError, match=r"the key team//b\.jsonl"):
        prepare_texts(ROOT_URLS[store])
    assert prepare_texts(f"{ROOT_URLS[store]}//b.jsonl") == ["two"]


def test_empty_bucket_needs_no_metadata_permission(servers, prepare_texts, tmp_path):
    (source := tmp_path / "a.jsonl").write_bytes(encode_row("one"))
    assert prepare_texts(source, "gs://empty/out") == ["one"]
    with pytest.raises(FileNotFoundError, match="gs://absent: no such bucket"):
        prepare_texts(source, "gs://absent/out")


def test_key_outside_the_allowed_prefix_is_denied(servers, prepare_texts):
    with pytest.raises(PermissionError, match="access was refused"):
        prepare_texts("s3://bucket/other/a.jsonl")
