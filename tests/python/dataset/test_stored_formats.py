"""Files from earlier format versions load completely, and later versions are rejected.

The samples in tests/stored/VERSION are never regenerated: each version gets its own directory.
"""

import datetime
import json
import pickle
import shutil
import zlib
from pathlib import Path

import fsspec
import pytest
import tokenmill
from numbered import create_rank_loaders, prepare_numbered_dataset
from support import read_directory_files, read_stored_ids, read_stored_texts, recompute_checksum
from tokenmill.records import read_table

STORED_DIRECTORY = Path(__file__).parents[2] / "stored/1"


def load_stored_json(name):
    return json.loads((STORED_DIRECTORY / name).read_text())


def test_stored_text_dataset_loads():
    data = tokenmill.Dataset(STORED_DIRECTORY / "dataset")
    assert read_stored_ids(data) == [
        [307, 323, 440, 14, 0],
        [465, 443, 297, 12, 290, 442, 321, 14, 0],
        [447, 0],
    ]
    assert read_stored_texts(data) == ["The mill turns.", "Grain goes in, flour comes out.", "磨坊"]
    assert [row["label"] for row in data] == [1, 0, 2]
    assert data.origin(2) == ("<rows>", 3)
    assert data.verify() == []
    data.spec.validate(data[0])


def test_stored_words_and_features_dataset_loads(tmp_path):
    data = tokenmill.Dataset(STORED_DIRECTORY / "words")
    assert data.fields.vocabs["src"].tokens == ["<unk>", "<blank>", "mill", "flour", "grain"]
    assert [row["words"]["src"].tolist() for row in data] == [[2, 4], [2], [3, 2]]
    assert data.verify() == []
    data.export("csv", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines()[1:] == [
        "mill grain,Korn,1.5,0",
        "mill,Muehle Korn,0,-2.0",
        "flour mill,Mehl,0,0",
    ]


LOADER_FACTORIES = {
    "loader_state.json": lambda: tokenmill.Loader(STORED_DIRECTORY / "dataset", 4, 1, seed=7),
    "words_state.json": lambda: tokenmill.Loader(STORED_DIRECTORY / "words", batch_size=1, seed=7),
}


@pytest.mark.parametrize(
    ("name", "key", "expected_batches"),
    [
        ("loader_state.json", "input_ids", [[[0, 465, 443, 297]], [[12, 290, 442, 321]]]),
        ("words_state.json", "indices", [[2], [0]]),
    ],
)
def test_stored_loader_state_resumes(name, key, expected_batches):
    loader = LOADER_FACTORIES[name]()
    loader.load_state_dict(load_stored_json(name))
    assert loader.state_dict() == load_stored_json(name)
    assert [batch[key].tolist() for batch in loader] == expected_batches
    with pytest.raises(tokenmill.UsageError, match=r"a newer tokenmill.*upgrade"):
        loader.load_state_dict(load_stored_json(name) | {"version": 3})


def test_version_1_states_finish_their_epoch_in_the_released_order(tmp_path):
    """Each case has a checksum of the batches that the first release gives after the state."""
    datasets = [
        prepare_numbered_dataset(
            tmp_path / str(count),
            [count * 7 % 5 * index * index % 61 for index in range(count)],
            first_id=1000 * count,
            shard_size=1 << 30,
        )
        for count in (41, 73)
    ]
    for case in map(
        json.loads, (STORED_DIRECTORY / "loader_orders.jsonl").read_text().splitlines()
    ):
        fresh = create_rank_loaders(datasets, 2, **case["options"])[1]
        loader = create_rank_loaders(datasets, 2, case["state"], **case["options"])[1]
        assert (loader.state_dict(), loader.step) == (case["state"], 2)
        keys = "input_ids", "labels", "position_ids"
        content = b"".join(batch[key].tobytes() for batch in loader for key in keys)
        assert zlib.crc32(content) == case["crc32"], case["options"]
        state = loader.state_dict()
        assert (state["version"], state["epoch"]) == (2, case["state"]["epoch"] + 1)
        assert state["sources"]["1"]["pass"] == fresh.state_dict()["sources"]["1"]["pass"] == 0


def test_pickle_of_the_first_release_resumes():
    """That release pickled its datasets, options, framework, a state, and the steps after it."""
    loader = tokenmill.Loader.__new__(tokenmill.Loader)
    options = '{"length": 4, "batch_size": 1, "packing": null, "seed": 7, "remainder": "share"}'
    state = json.dumps(load_stored_json("loader_state.json"))
    loader.__setstate__(
        ([tokenmill.Dataset(STORED_DIRECTORY / "dataset")], options, "np", state, 1)
    )
    assert [batch["input_ids"].tolist() for batch in loader] == [[[12, 290, 442, 321]]]


def test_stored_fields_load():
    fields = tokenmill.Fields.load(STORED_DIRECTORY / "fields.json")
    assert fields.vocabs["src"].tokens == ["<unk>", "<blank>", "mill", "grain"]
    assert fields.vocabs["tgt"].tokens == ["<unk>", "<blank>", "<s>", "</s>", "mill", "grain"]
    assert fields.to_dict() == load_stored_json("fields.json")


def test_stored_schema_loads(tmp_path):
    """A `Table` schema uses FATE's format, which has no version, and is read as version 1."""
    (tmp_path / "a.csv").write_text("id,b,y,a\nk,,1,NA\n")
    options = {"with_label": True, "schema": STORED_DIRECTORY / "schema.json"}
    table = read_table(tmp_path / "a.csv", **options)
    assert (table.features.tolist(), table.labels.tolist()) == ([[2.0, 4.0]], [1])
    assert table.schema == load_stored_json("schema.json")
    assert load_stored_json("words/schema.json")["version"] == 1


@pytest.fixture
def unfinished_recipe(tmp_path):
    """The recipe of a stored job that has written one of its two shards.

    The job record identifies the input by its URL and creation time, so this fixture sets both.
    """
    store = fsspec.filesystem("memory")
    store.pipe("/stored/rows.jsonl", (STORED_DIRECTORY / "rows.jsonl").read_bytes() * 10)
    store.store["/stored/rows.jsonl"].created = datetime.datetime(2027, 1, 1, tzinfo=datetime.UTC)
    yield {
        "sources": {"rows": {"paths": "memory://stored/rows.jsonl"}},
        "fields": {"src": {"type": "value", "dtype": "string"}},
        "output": {
            "path": shutil.copytree(STORED_DIRECTORY / "unfinished", tmp_path / "out"),
            "shard_size": 1024,
        },
    }
    store.rm("/stored", recursive=True)


def test_an_unfinished_job_resumes(unfinished_recipe, tmp_path):
    modified_time = (tmp_path / "out/src-00000.bin").stat().st_mtime_ns
    data = tokenmill.prepare(unfinished_recipe)
    assert [row["src"] for row in data] == ["mill grain", "mill", "flour mill"] * 10
    assert data.verify() == []
    assert (tmp_path / "out/src-00000.bin").stat().st_mtime_ns == modified_time


@pytest.mark.parametrize("overwrite", [False, True])
def test_newer_job_record_version_is_rejected_without_writes(
    unfinished_recipe, overwrite, tmp_path
):
    record = tmp_path / "out/job.json"
    record.write_text(
        recompute_checksum(record.read_text().replace('"version": 1', '"version": 2'), "id")
    )
    before = read_directory_files(tmp_path)
    with pytest.raises(tokenmill.DataError, match=r"job\.json.*a newer tokenmill.*upgrade"):
        tokenmill.prepare(unfinished_recipe, overwrite=overwrite)
    assert read_directory_files(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("manifest.json", lambda path: tokenmill.Dataset(path.parent)),
        ("fields.json", tokenmill.Fields.load),
        ("schema.json", lambda path: read_table(path.with_name("a.csv"), schema=path)),
    ],
)
def test_a_newer_file_is_rejected(name, load, tmp_path):
    (tmp_path / "a.csv").write_text("id,a,b\nk,1,2\n")
    (tmp_path / name).write_text(json.dumps(load_stored_json(f"words/{name}") | {"version": 2}))
    with pytest.raises(tokenmill.DataError, match=rf"{name}.*a newer tokenmill.*upgrade"):
        load(tmp_path / name)


def test_a_newer_index_is_rejected(tmp_path):
    index = shutil.copytree(STORED_DIRECTORY / "dataset", tmp_path / "out") / "text-00000.idx"
    index.write_bytes(index.read_bytes().replace(b"IDX\0\0\1", b"IDX\0\0\2"))
    with pytest.raises(tokenmill.DataError, match=r"text-00000\.idx.*no valid header"):
        tokenmill.Dataset(index.parent)


@pytest.mark.parametrize(
    ("create_object", "current_version", "newer_version", "message"),
    [
        (
            LOADER_FACTORIES["loader_state.json"],
            b'"version":2',
            b'"version":3',
            "a newer tokenmill",
        ),
        (
            lambda: tokenmill.Dataset(STORED_DIRECTORY / "words").fields,
            b"version\x94K\1",
            b"version\x94K\2",
            "a newer tokenmill",
        ),
        (
            lambda: tokenmill.Dataset(STORED_DIRECTORY / "dataset").tokenizer(),
            b'"1.0"',
            b'"2.0"',
            'version: "2.0" is not supported',
        ),
    ],
    ids=["loader", "fields", "tokenizer"],
)
def test_pickle_with_newer_format_version_is_rejected(
    create_object, current_version, newer_version, message
):
    # The parameters are byte strings of pickle protocol 4.
    saved = pickle.dumps(create_object(), 4)
    assert pickle.dumps(pickle.loads(saved), 4) == saved
    with pytest.raises(tokenmill.Error, match=message):
        pickle.loads(saved.replace(current_version, newer_version))
