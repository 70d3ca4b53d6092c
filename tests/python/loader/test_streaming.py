"""Loading a shuffled dataset from a URL, in fsspec's in-memory file system."""

import itertools
import threading
import uuid
from pathlib import Path

import fsspec
import numpy as np
import pytest
import tokenmill
from fsspec.implementations.memory import MemoryFileSystem
from numbered import create_rank_loaders

STORE = fsspec.filesystem("memory")


@pytest.fixture
def urls(sources, monkeypatch):
    """The URL of each source. With no disk cache, each rank downloads all that it reads."""
    monkeypatch.setenv("TOKENMILL_CACHE", "")
    root = f"memory://{uuid.uuid4().hex}"
    for name, data in sources.items():
        STORE.put(f"{data.path}/", f"{root}/{name}", recursive=True)
    yield {name: f"{root}/{name}" for name in sources}
    STORE.rm(root, recursive=True)


@pytest.fixture
def intercept_reads(monkeypatch):
    """Return a function that installs `callback(path, size)` before each read of a shard."""
    read = MemoryFileSystem.cat_file

    def install(callback):
        def cat_file(self, path, start=None, end=None, **options):
            if path.endswith((".bin", ".idx")):
                callback(path, end - start)
            return read(self, path, start, end, **options)

        monkeypatch.setattr(MemoryFileSystem, "cat_file", cat_file)

    return install


@pytest.mark.parametrize(
    ("packing", "world_size"), [("concat", 1), ("concat", 5), ("best_fit", 4), ("pad", 8)]
)
def test_ranks_together_download_each_token_about_once(
    sources, urls, intercept_reads, packing, world_size
):
    sizes = []
    intercept_reads(lambda path, size: sizes.append(size * path.endswith(".bin")))
    names = "large", "medium"
    options = {"length": 1024, "batch_size": 4, "packing": packing}
    remote = create_rank_loaders([urls[name] for name in names], world_size, **options)
    local = create_rank_loaders([sources[name] for name in names], world_size, **options)
    for remote_loader, local_loader in zip(remote, local, strict=True):
        for batch, expected in zip(remote_loader, local_loader, strict=True):
            assert np.array_equal(batch["input_ids"], expected["input_ids"])
    files = [file for name in names for file in Path(sources[name].path).glob("*.bin")]
    assert sum(sizes) <= 1.2 * sum(file.stat().st_size for file in files)


def test_blocks_are_requested_concurrently(urls, intercept_reads):
    barrier, counter = threading.Barrier(16, timeout=30), itertools.count()
    intercept_reads(lambda path, _: path.endswith(".bin") and next(counter) < 16 and barrier.wait())
    next(iter(tokenmill.Loader(urls["large"], 1024, 8)))
    assert not barrier.broken


def test_one_step_downloads_only_its_windows(sources, urls, intercept_reads):
    sizes = []
    intercept_reads(lambda _, size: sizes.append(size))
    tokenmill.Loader(urls["large"], 1024)[1000]
    assert sum(sizes) < 0.05 * sum(
        file.stat().st_size for file in Path(sources["large"].path).glob("*.bin")
    )


def test_a_run_moves_between_a_disk_and_a_url(sources, urls):
    options = {"length": 512, "batch_size": 8, "stages": [{"tokens": 300_000}]}
    unbroken = list(create_rank_loaders(sources, 2, **options)[1])
    state, batches = None, []
    for data in (sources, urls, sources):
        loader = create_rank_loaders(data, 2, state, **options)[1]
        batches += itertools.islice(loader, 15)
        state = loader.state_dict()
    for batch, expected in zip(batches, unbroken, strict=True):
        assert np.array_equal(batch["input_ids"], expected["input_ids"])


def test_a_failed_download_raises_and_the_loop_can_continue(sources, urls, intercept_reads):
    def refuse(path, _):
        raise PermissionError(path)

    loader = tokenmill.Loader(urls["large"], 1024, 8)
    intercept_reads(refuse)
    with pytest.raises(OSError, match="access was refused"):
        next(iter(loader))
    intercept_reads(lambda *_: None)
    expected = tokenmill.Loader(sources["large"], 1024, 8)[0]
    assert np.array_equal(next(iter(loader))["input_ids"], expected["input_ids"])
