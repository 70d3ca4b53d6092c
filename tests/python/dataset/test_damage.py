"""Dataset files that are truncated, have a flipped bit, or name a path outside the dataset."""

import json
import pickle
import random
import shutil

import pytest
import tokenmill
from support import (
    DEMO_DIRECTORY,
    prepare,
    read_directory_files,
    read_stored_texts,
    recompute_checksum,
    write_jsonl,
)
from tokenmill.dataset import EXPORT_FORMATS
from words import prepare_words_dataset


@pytest.fixture(scope="module")
def intact_dataset(tmp_path_factory):
    """A dataset with every kind of file."""
    directory = tmp_path_factory.mktemp("whole")
    rows = [{"text": f"sack {n}", "src": f"a {n}", "tgt": "b", "x": [n, 1]} for n in range(40)]
    (directory / "a.jsonl").write_text("\n".join([*map(json.dumps, rows), "{"]))
    (directory / "codes").write_text("#version: 0.2\n1 0</w>\n")
    subwords = {f"{side}_subword_model": directory / "codes" for side in ("src", "tgt")}
    recipe = {
        "sources": {"a": {"paths": directory / "a.jsonl"}},
        "fields": {
            "text": {"type": "text", "tokenizer": DEMO_DIRECTORY},
            "words": {"type": "words", "transforms": ["bpe"], **subwords},
            "x": {"type": "features", "column": "x"},
        },
        "validation": {"fraction": 0.3},
        "output": {"path": directory / "out"},
        "on_error": "skip",
    }
    tokenmill.prepare(recipe)
    return directory / "out"


def flip_random_bit(content, rng):
    offset = rng.randrange(len(content))
    return (
        content[:offset] + bytes([content[offset] ^ 1 << rng.randrange(8)]) + content[offset + 1 :]
    )


def truncate_randomly(content, rng):
    return content[: rng.randrange(len(content))]


def collect_errors(directory):
    try:
        return tokenmill.Dataset(directory).verify(threads=1)
    except (tokenmill.DataError, FileNotFoundError) as error:
        return [str(error)]


@pytest.mark.parametrize("corrupt", [flip_random_bit, truncate_randomly])
def test_corruption_of_any_file_is_detected(intact_dataset, corrupt, tmp_path):
    out, rng = shutil.copytree(intact_dataset, tmp_path / "out"), random.Random(0)
    assert collect_errors(out) == []
    for name, content in sorted(read_directory_files(out).items()):
        for _ in range(5 if content else 0):
            (out / name).write_bytes(corrupt(content, rng))
            assert str(out) in "".join(collect_errors(out)), name
        (out / name).write_bytes(content)


@pytest.fixture
def corrupt_dataset(tmp_path):
    """A dataset whose second shard has one token id changed to another valid id."""
    rows = write_jsonl(tmp_path / "a.jsonl", ["The mill turns."] * 60)
    prepare(tmp_path / "out", rows, shard_size=1024)
    shard = tmp_path / "out/text-00001.bin"
    shard.write_bytes(bytes([shard.read_bytes()[0] ^ 1]) + shard.read_bytes()[1:])
    return tokenmill.Dataset(tmp_path / "out")


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_a_flipped_bit_is_not_exported(corrupt_dataset, format, tmp_path):
    with pytest.raises(tokenmill.DataError, match=r"text-00001\.bin: its checksum"):
        corrupt_dataset.export(format, tmp_path / "copy")
    assert not list(tmp_path.glob("copy*"))


def test_export_with_a_limit_reads_only_the_shards_that_it_needs(corrupt_dataset, tmp_path):
    corrupt_dataset.export("jsonl", tmp_path / "copy", limit=1)
    assert json.loads((tmp_path / "copy").read_text()) == {"text": "The mill turns."}


@pytest.mark.parametrize(
    "read",
    [list, lambda data: data[0], lambda data: list(tokenmill.Loader(data, 5))],
    ids=["all", "row", "loader"],
)
def test_a_flipped_bit_is_not_read(corrupt_dataset, read):
    with pytest.raises(tokenmill.DataError, match=r"text-00001\.bin: its checksum"):
        read(corrupt_dataset)
    assert read(tokenmill.Dataset(corrupt_dataset.path, verify=False))
    with pytest.raises(tokenmill.DataError, match="its checksum"):
        read(tokenmill.Dataset(corrupt_dataset.path, verify=True))


def test_shards_above_the_size_limit_are_verified_only_on_request(corrupt_dataset):
    corrupt_dataset._data.verify_before_reading(None, max_auto_verify_bytes=100)
    with pytest.raises(tokenmill.DataError, match="its checksum"):
        corrupt_dataset._data.verify_before_reading(True, max_auto_verify_bytes=100)


def test_open_dataset_is_readable_after_its_directory_is_removed(tmp_path):
    replaced = prepare(tmp_path / "out", write_jsonl(tmp_path / "a.jsonl", ["a"]))
    removed = prepare(tmp_path / "out", write_jsonl(tmp_path / "b.jsonl", ["b"]), overwrite=True)
    tokenizer = removed.tokenizer()
    assert tokenizer.decode(replaced[0]["text"]) == "a"
    shutil.rmtree(tmp_path / "out")
    assert tokenizer.decode(removed[0]["text"]) == "b"


@pytest.mark.parametrize("character_count", [1, 100])
@pytest.mark.parametrize("first_byte", [b"\xff", b"x"])
def test_corrupt_value_raises_without_verification(first_byte, character_count, tmp_path):
    source, fields = {"data": ["\xe9" * character_count]}, {"v": {"type": "value"}}
    tokenmill.prepare({"sources": {"a": source}, "fields": fields, "output": {"path": tmp_path}})
    (tmp_path / "v-00000.bin").write_bytes(first_byte + (tmp_path / "v-00000.bin").read_bytes()[1:])
    with pytest.raises(tokenmill.DataError, match="is damaged; verify the dataset"):
        tokenmill.Dataset(tmp_path, verify=False)[0]


def test_loader_rejects_corrupt_index_without_verification(tmp_path):
    index_path = tmp_path / "out/words.tgt-00000.idx"
    prepare_words_dataset(tmp_path, ["a " * 9999, "a"], ["b", "b"])
    # Zero the first sequence's length, an int32 that follows the 34-byte header.
    index_path.write_bytes(index_path.read_bytes()[:34] + bytes(4) + index_path.read_bytes()[38:])
    with pytest.raises(tokenmill.DataError, match="a gap between them"):
        list(tokenmill.Loader(tokenmill.Dataset(index_path.parent, verify=False)))


def test_modified_vocabulary_is_rejected(intact_dataset, tmp_path):
    path = shutil.copytree(intact_dataset, tmp_path / "out") / "fields.json"
    path.write_text(path.read_text().replace('"b"', '"c"'))
    with pytest.raises(tokenmill.DataError, match=r"fields\.json: this is not the file"):
        _ = tokenmill.Dataset(path.parent).fields


def test_pickled_loader_rejects_replaced_dataset(tmp_path):
    data = prepare(tmp_path / "out", write_jsonl(tmp_path / "a.jsonl", ["a"]))
    saved = pickle.dumps(tokenmill.Loader(data, 2))
    prepare(tmp_path / "out", write_jsonl(tmp_path / "b.jsonl", ["b"]), overwrite=True)
    with pytest.raises(tokenmill.UsageError, match="other data"):
        pickle.loads(saved)


@pytest.mark.parametrize("corrupt", [flip_random_bit, truncate_randomly])
def test_shard_with_corrupt_receipt_is_rewritten(corrupt, tmp_path):
    rows, rng = write_jsonl(tmp_path / "a.jsonl", ["The mill turns."] * 400), random.Random(0)
    recipe = {
        "sources": {"a": {"paths": rows}},
        "fields": {"text": {"type": "text", "tokenizer": DEMO_DIRECTORY}},
        "output": {"path": tmp_path / "out", "shard_size": 1024},
    }
    assert tokenmill.prepare_part(recipe, part=0, parts=1)[1] > 9
    for path in sorted(tmp_path.glob("out/receipt-*")):
        path.write_bytes(corrupt(path.read_bytes(), rng))
    assert read_stored_texts(tokenmill.prepare(recipe)) == ["The mill turns."] * 400
    tokenmill.prepare(recipe | {"output": {"path": tmp_path / "clean", "shard_size": 1024}})
    assert read_directory_files(tmp_path / "out") == read_directory_files(tmp_path / "clean")


@pytest.mark.parametrize("is_absolute", [False, True])
@pytest.mark.parametrize(
    ("prefix", "name"),
    [
        ('"file": "', "tokenizer.json"),
        ('"file": "', "fields.json"),
        ('"file": "', "subwords-0"),
        ('"file": "', "schema.json"),
        ('"name": "', "text-00000.bin"),
        ('"name": "', "origins-00000.runs"),
        ('"name": "', "rejects-00000.jsonl"),
        ('"name": "', 'text"'),
        ('\n    "', 'text": {'),
    ],
)
def test_manifest_paths_outside_the_dataset_are_rejected(
    intact_dataset, prefix, name, is_absolute, tmp_path
):
    """The referenced file exists and is intact, so only its location can cause the error."""
    shutil.copytree(intact_dataset, tmp_path / "other")
    path = shutil.copytree(intact_dataset, tmp_path / "out") / "manifest.json"
    outside = f"{tmp_path}/other/" if is_absolute else "../other/"
    path.write_text(
        recompute_checksum(path.read_text().replace(prefix + name, prefix + outside + name))
    )
    assert "with no directory" in "".join(collect_errors(path.parent))


def test_overwrite_removes_no_file_outside_the_output_directory(tmp_path):
    rows = write_jsonl(tmp_path / "a.jsonl", ["a"])
    prepare(tmp_path / "out", rows)
    record = tmp_path / "out/job.json"
    record.write_text(
        recompute_checksum(record.read_text().replace('"tokenizer.json"', '"../a.jsonl"'), "id")
    )
    with pytest.raises(tokenmill.DataError, match="with no directory"):
        prepare(tmp_path / "out", rows, overwrite=True)
    assert rows.exists()


def test_tokenizer_file_cannot_reference_other_files(tmp_path):
    """`models.BPE` accepts paths for `vocab` and `merges`, but a tokenizer file must not."""
    tokenizer = tokenmill.Tokenizer.from_file(DEMO_DIRECTORY)
    vocab, merges = tokenizer.model.save(tmp_path)
    definition = json.loads(tokenizer.to_str())
    definition["model"] |= {"vocab": vocab, "merges": merges}
    with pytest.raises(tokenmill.DataError, match=r"model\.(vocab|merges): expected"):
        tokenmill.Tokenizer.from_str(json.dumps(definition))
