"""An open dataset never reads the files of a newer dataset that overwrote its directory."""

import pickle

import pytest
import tokenmill
from support import prepare, read_stored_texts, write_jsonl
from words import create_words_recipe


def prepare_version(directory, word):
    path = write_jsonl(directory / f"{word}.jsonl", [f"{word} {index}" for index in range(40)])
    return prepare(directory / "out", path, validation={"fraction": 0.3}, overwrite=True)


@pytest.mark.parametrize(
    "access",
    [
        lambda data, _: data.validation,
        lambda data, _: data.origin(0),
        lambda data, _: data.verify(),
        lambda data, directory: data.export("nanogpt", directory / "export"),
        lambda data, _: pickle.loads(pickle.dumps(data)),
    ],
    ids=["validation", "origin", "verify", "export", "pickle"],
)
def test_files_of_the_new_dataset_are_not_read(tmp_path, access):
    data = prepare_version(tmp_path, "mill")
    prepare_version(tmp_path, "grain")
    with pytest.raises(tokenmill.Error, match=r"overwritten.*open it again"):
        access(data, tmp_path)
    assert all(text.startswith("mill") for text in read_stored_texts(data))


def test_vocabularies_of_the_new_dataset_are_not_read(tmp_path):
    data, _ = (
        tokenmill.prepare(
            create_words_recipe(tmp_path, {"a": {"src": [word], "tgt": [word]}}), overwrite=True
        )
        for word in ("mill", "grain")
    )
    with pytest.raises(tokenmill.DataError, match="overwritten"):
        _ = data.fields


def test_an_identical_replacement_is_accepted(tmp_path):
    data = prepare_version(tmp_path, "mill")
    expected = read_stored_texts(prepare_version(tmp_path, "mill").validation)
    assert read_stored_texts(data.validation) == expected
