"""One recipe under each engine, on disk and in a real S3 server, and with injected failures."""

import gzip
import json
import os
import subprocess
import sys
import time
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenmill
from services import (
    ACCESS_KEY,
    SECRET_KEY,
    RayCluster,
    S3Server,
    create_isolated_environment,
    find_free_ports,
    wait_until,
)
from support import (
    build_cli_command,
    get_data_path,
    get_tokenizer_path,
    load_corpus,
    read_directory_files,
    run_cli,
    write_jsonl,
)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    server = S3Server(tmp_path_factory.mktemp("s3"))
    variables = create_isolated_environment(tmp_path_factory.mktemp("home"))
    with pytest.MonkeyPatch.context() as patch:
        for name in [key for key in os.environ if key.startswith(("AWS_", "FSSPEC_", "RAY_"))]:
            patch.delenv(name)
        for name, value in (variables | {"AWS_ENDPOINT_URL": server.url}).items():
            patch.setenv(name, value)
        try:
            server.start()
            yield server
        finally:
            server.kill()


@pytest.fixture(scope="module")
def cluster(s3):
    ray_cluster = RayCluster()
    try:
        ray_cluster.add_node()
        ray_cluster.add_node()
        yield ray_cluster
    finally:
        ray_cluster.kill()


def get_ray_arguments(cluster):
    return "--engine", "ray", "--address", cluster.address


def create_unique_url():
    return f"s3://mill/{uuid.uuid4().hex}"


@pytest.fixture(scope="module")
def inputs(s3, tmp_path_factory):
    """Splittable JSONL and Parquet files, and a gzip file that must be read sequentially."""
    directory = tmp_path_factory.mktemp("inputs")
    write_jsonl(directory / "a.jsonl", load_corpus("english") * 4)
    (directory / "b.jsonl.gz").write_bytes(gzip.compress((directory / "a.jsonl").read_bytes(), 1))
    pq.write_table(
        pa.table({"text": load_corpus("chinese") * 4}), directory / "c.parquet", row_group_size=50
    )
    s3.create_client().put(f"{directory}/", "mill/inputs/", recursive=True)
    s3.create_client().call_s3("put_object", Bucket="mill", Key="inputs/")  # A directory marker.
    return directory


def build_prepare_arguments(source, output):
    options = (
        "--tokenizer",
        get_tokenizer_path("gpt2"),
        "--shard-size",
        1 << 20,
        "--validation",
        0.05,
    )
    return "prepare", source, "--output", output, *options


def read_output(s3, output):
    """Return the data files of `output`, and the manifest's rows, shards and fields.

    job.json and the rest of the manifest are omitted, because they contain the input paths.
    """
    if str(output).startswith("s3://"):
        objects = s3.create_client().cat(s3.create_client().find(output))
        files = {path.split("/", 2)[2]: content for path, content in objects.items()}
    else:
        files = {str(path): content for path, content in read_directory_files(output).items()}
    manifest = json.loads(files["manifest.json"])
    data_files = {
        name: files[name] for name in files if not name.endswith(("job.json", "manifest.json"))
    }
    return data_files | {key: manifest[key] for key in ("rows", "shards", "fields")}


@pytest.fixture(scope="module")
def expected(s3, inputs, tmp_path_factory):
    run_cli(*build_prepare_arguments(inputs, directory := tmp_path_factory.mktemp("expected")))
    files = read_output(s3, directory)
    assert len(files["shards"]) > 20
    return files


def run_in_parts(*arguments):
    processes = [
        subprocess.Popen(build_cli_command(*arguments, "--part", f"{part}/3")) for part in range(3)
    ]
    assert [part.wait() for part in processes] == [0, 0, 0]
    run_cli(*arguments, "--finish")


@pytest.mark.parametrize("storage", ["disk", "s3"])
@pytest.mark.parametrize("engine", ["local", "ray", "parts"])
def test_every_engine_writes_the_same_bytes(
    engine, storage, s3, cluster, inputs, expected, tmp_path
):
    source, output = (
        (inputs, tmp_path) if storage == "disk" else ("s3://mill/inputs/*", create_unique_url())
    )
    (run_in_parts if engine == "parts" else run_cli)(
        *build_prepare_arguments(source, output),
        *(get_ray_arguments(cluster) if engine == "ray" else ()),
    )
    assert read_output(s3, output) == expected


def test_ray_starts_locally_without_an_address(s3, inputs, expected, tmp_path):
    run_cli(*build_prepare_arguments(inputs, tmp_path), "--engine", "ray")
    assert read_output(s3, tmp_path) == expected


def start_job(s3, *arguments, output):
    """Start a job, and return its process once it has written some, but not all, shards."""
    process = subprocess.Popen(
        build_cli_command(*build_prepare_arguments("s3://mill/inputs", output), *arguments)
    )
    wait_until(lambda: s3.create_client().exists(f"{output}/receipt-00001.json"))
    assert not s3.create_client().exists(f"{output}/manifest.json")
    return process


def test_job_completes_after_worker_node_failure(s3, cluster, inputs, expected):
    driver = start_job(s3, *get_ray_arguments(cluster), output=(output := create_unique_url()))
    cluster.kill_node()
    assert driver.wait() == 0
    cluster.add_node()
    assert read_output(s3, output) == expected


@pytest.mark.parametrize("first_engine", ["ray", "local"])
def test_a_killed_job_resumes_under_the_other_engine(first_engine, s3, cluster, inputs, expected):
    # The arguments of the first run, then those of the second. () selects the local engine.
    engine_arguments = [get_ray_arguments(cluster), ()][:: 1 if first_engine == "ray" else -1]
    driver = start_job(s3, *engine_arguments[0], output=(output := create_unique_url()))
    driver.kill()
    driver.wait()
    modified_time = s3.create_client().info(f"{output}/text-00001.bin")["LastModified"]
    time.sleep(1)  # The server stores timestamps in whole seconds.
    run_cli(*build_prepare_arguments("s3://mill/inputs", output), *engine_arguments[1])
    assert read_output(s3, output) == expected
    assert s3.create_client().info(f"{output}/text-00001.bin")["LastModified"] == modified_time


def test_job_recovers_from_s3_server_restart(s3, cluster, inputs, expected):
    driver = start_job(s3, *get_ray_arguments(cluster), output=(output := create_unique_url()))
    s3.kill()
    s3.start()
    if driver.wait() != 0:
        run_cli(*build_prepare_arguments("s3://mill/inputs", output), *get_ray_arguments(cluster))
    assert read_output(s3, output) == expected


def test_concurrent_runs_of_the_same_part_are_idempotent(s3, inputs, expected):
    arguments = build_prepare_arguments("s3://mill/inputs", output := create_unique_url())
    duplicates = [
        subprocess.Popen(build_cli_command(*arguments, "--part", "1/1")) for _ in range(2)
    ]
    assert [process.wait() for process in duplicates] == [0, 0]
    run_cli(*arguments, "--finish")
    assert read_output(s3, output) == expected


def test_invalid_row_error_is_identical_on_ray_and_locally(cluster, tmp_path):
    rows = write_jsonl(
        tmp_path / "rows.jsonl", ["a mill " * 99] * 3000 + [1] + ["a" * 999] * 3000 + [2]
    )
    local_stderr, ray_stderr = (
        run_cli(*build_prepare_arguments(rows, tmp_path / "out"), *engine, status=1).stderr
        for engine in [(), get_ray_arguments(cluster)]
    )
    assert b"rows.jsonl:3001" in local_stderr
    # A slow job also prints progress lines before the error.
    assert ray_stderr[ray_stderr.index(b"error: ") :] == local_stderr


def test_failed_job_cancels_its_tasks_without_terminating_the_driver(cluster, tmp_path):
    write_jsonl(tmp_path / "rows.jsonl", ["a mill"] * 50 + [1] + load_corpus("english") * 8)
    script = """
import glob, sys, time, ray, tokenmill
ray.init(sys.argv[1], log_to_driver=False)
for size in 1 << 14, 1 << 18, 1 << 22:
    recipe = {
        "sources": {"rows": {"paths": ["rows.jsonl"]}},
        "fields": {"text": {"type": "text", "tokenizer": sys.argv[2]}},
        "output": {"path": str(size), "shard_size": size},
    }
    try:
        tokenmill.prepare(recipe, engine="ray")
    except tokenmill.Error as error:
        written = set(glob.glob(f"{size}/*"))
        time.sleep(1)
        print("rows.jsonl:51" in str(error), set(glob.glob(f"{size}/*")) - written)
"""
    arguments = sys.executable, "-c", script, cluster.address, get_tokenizer_path("gpt2")
    result = subprocess.run(arguments, cwd=tmp_path, timeout=300, capture_output=True, check=False)
    assert (result.returncode, result.stdout) == (0, b"True set()\n" * 3), result.stderr.decode()
    assert b"rows.jsonl" not in result.stderr


def test_vocab_and_tokenizer_training_on_ray_match_local(s3, cluster, inputs, tmp_path):
    files = {
        side: str(get_data_path(f"corpora/parallel/{side}-train.txt")) for side in ("src", "tgt")
    }
    words_field = {"type": "words", "n_sample": -1, "src_vocab": "src.txt", "tgt_vocab": "tgt.txt"}
    recipe = {"sources": {"a": {"files": files}}, "fields": {"words": words_field}}
    results = []
    for engine_arguments in (), get_ray_arguments(cluster):
        (directory := tmp_path / str(len(engine_arguments))).mkdir()
        (directory / "recipe.yaml").write_text(
            json.dumps(recipe | {"output": {"shard_size": 1 << 17}})
        )
        run_cli("vocab", directory / "recipe.yaml", *engine_arguments)
        run_cli(
            "prepare", directory / "recipe.yaml", f"output.path={directory}/data", *engine_arguments
        )
        run_cli(
            "train",
            "s3://mill/inputs",
            "--vocab-size",
            2000,
            "--output",
            directory,
            *engine_arguments,
        )
        names = "src.txt", "tgt.txt", "tokenizer.json"
        results.append(
            [
                read_output(s3, directory / "data"),
                *((directory / name).read_bytes() for name in names),
            ]
        )
    assert results[0] == results[1]


def test_listing_is_paginated_beyond_1000_objects(s3, tmp_path):
    texts = [f"sack {number}" for number in range(1100)]
    s3.create_client().pipe(
        {f"mill/many/{index:04}.txt": text.encode() for index, text in enumerate(texts)}
    )
    run_cli(
        "prepare",
        "s3://mill/many/",
        "--tokenizer",
        get_tokenizer_path("gpt2"),
        "--output",
        tmp_path,
    )
    data = tokenmill.Dataset(tmp_path)
    assert [data.tokenizer().decode(row["text"]) for row in data] == texts
    assert data.origin(1099) == ("s3://mill/many/1099.txt", 1)


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        ("s3://absent/a.jsonl", "s3://mill/unused", "s3://absent: no such bucket"),
        ("s3://mill/inputs", "s3://absent/out", "s3://absent: no such bucket"),
        ("s3://mill/none.jsonl", "s3://mill/unused", "s3://mill/none.jsonl: cannot open: No such"),
        ("s3://mill/inputs/*.csv", "s3://mill/unused", "no file of a known format"),
    ],
)
def test_missing_bucket_or_object_is_reported(source, output, message, s3, inputs):
    assert message in run_cli(*build_prepare_arguments(source, output), status=1).stderr.decode()
    assert not s3.create_client().exists("absent")
    assert not s3.create_client().exists("mill/unused")


@pytest.mark.parametrize("secret", ["wrong-secret-0002", None])
def test_invalid_credentials_are_not_retried_or_printed(secret, s3, inputs, monkeypatch):
    if secret:
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    else:
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("TOKENMILL_RETRY_SECONDS", "3600")
    message = run_cli(
        *build_prepare_arguments("s3://mill/inputs", create_unique_url()), status=1
    ).stderr.decode()
    assert "access was refused" in message
    assert ACCESS_KEY not in message
    assert "secret-000" not in message


def test_remote_dataset_matches_local_copy_and_contains_no_credentials(s3, inputs, tmp_path):
    run_cli(*build_prepare_arguments("s3://mill/inputs", output := create_unique_url()))
    s3.create_client().get(output, str(tmp_path / "copy"), recursive=True)
    assert not any(
        credential.encode() in content
        for content in read_directory_files(tmp_path / "copy").values()
        for credential in (ACCESS_KEY, SECRET_KEY)
    )
    run_cli("verify", output, "--reference", "--sample", 50)
    # The script forks while a loader thread is running, as a trainer does.
    script = """
import itertools, os, sys, zlib, tokenmill
def start_loader_and_print_checksums():
    batches = iter(tokenmill.Loader(sys.argv[1], length=512, batch_size=4))
    print([zlib.crc32(batch["input_ids"]) for batch in itertools.islice(batches, 20)], flush=True)
    return batches
active_batches = start_loader_and_print_checksums()
if os.fork() == 0:
    start_loader_and_print_checksums()
    os._exit(0)
os.wait()
"""
    cache = {"TOKENMILL_CACHE": str(tmp_path / "cache"), "TOKENMILL_CACHE_SIZE": "2"}
    remote, local = (
        subprocess.check_output(
            [sys.executable, "-c", script, path], env=os.environ | cache, timeout=120
        )
        for path in (output, tmp_path / "copy")
    )
    assert remote == local
    assert len(remote.splitlines()) == 2


def test_a_cluster_that_cannot_run_the_job_is_an_error(cluster, inputs, tmp_path):
    assert (
        b"no Ray node has the 8 CPUs"
        in run_cli(
            *build_prepare_arguments(inputs, tmp_path),
            *get_ray_arguments(cluster),
            "--threads",
            8,
            status=2,
        ).stderr
    )
    unreachable_arguments = "--engine", "ray", "--address", f"127.0.0.1:{find_free_ports(1)[0]}"
    assert (
        b"cannot connect to a Ray cluster"
        in run_cli(
            *build_prepare_arguments(inputs, tmp_path), *unreachable_arguments, status=1
        ).stderr
    )
