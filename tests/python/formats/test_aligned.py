"""Parallel text: a file for each column."""

import gzip
from collections import Counter

import pytest
import tokenmill
from support import (
    DEMO_DIRECTORY,
    get_tokenizer_path,
    load_reference_tokenizer,
    read_directory_files,
    run_cli,
)
from words import create_words_recipe


def prepare_aligned(
    directory,
    source,
    target,
    *,
    tokenizer=DEMO_DIRECTORY,
    out="out",
    sides=({}, {}),
    threads=None,
    overwrite=False,
    **recipe_options,
):
    """Write the bytes `source` and `target` to a pair of files, and prepare them.

    A content of None keeps the existing file. `sides` holds the options of the src and tgt fields.
    """
    for name, content in (("a.en", source), ("a.de", target)):
        if content is not None:
            (directory / name).write_bytes(content)
    fields = {
        name: {"type": "text", "tokenizer": tokenizer, **options}
        for name, options in zip(("src", "tgt"), sides, strict=True)
    }
    files = {"tgt": directory / "a.de", "src": directory / "a.en"}
    output = {"path": directory / out, "shard_size": 400_000}
    return tokenmill.prepare(
        {
            "sources": {"pairs": {"files": files}},
            "fields": fields,
            "output": output,
            **recipe_options,
        },
        threads=threads,
        overwrite=overwrite,
    )


def decode_pairs(data):
    return [tuple(data.tokenizer(name).decode(ids) for name, ids in row.items()) for row in data]


@pytest.mark.parametrize(
    "target",
    [b"x\ny\n\nz\n", b"\xef\xbb\xbfx\r\ny\r\n \r\nz", gzip.compress(b"x\ny\n\nz\n")],
    ids=["plain", "windows", "gzip"],
)
def test_a_blank_line_drops_the_whole_pair(target, tmp_path):
    data = prepare_aligned(tmp_path, "a\u2028b\n\nc\nd".encode(), target)
    assert decode_pairs(data) == [("a\u2028b", "x"), ("d", "z")]
    assert data.manifest["rows"]["dropped"] == {"empty": 2}
    assert data.origin(1) == (str(tmp_path / "a.en"), 4)


@pytest.mark.parametrize(
    ("source_line_count", "target_line_count"), [(3, 2), (2, 3), (200_000, 199_999), (0, 1)]
)
def test_files_of_unequal_length_fail_with_both_counts(
    source_line_count, target_line_count, tmp_path
):
    with pytest.raises(
        tokenmill.DataError,
        match=f"a.en has {source_line_count} lines, and .*a.de has {target_line_count};",
    ):
        prepare_aligned(
            tmp_path, b"the mill\n" * source_line_count, b"x\n" * target_line_count, on_error="skip"
        )
    assert not (tmp_path / "out/manifest.json").exists()


def test_pairs_stay_together_across_blocks_shards_and_threads(tmp_path):
    expected = [(f"sack {n} " * (n % 7 + 1), f"{n} Sack " * (n % 11 + 1)) for n in range(40_000)]
    source, target = ("".join(pair[side] + "\n" for pair in expected).encode() for side in (0, 1))
    data = prepare_aligned(tmp_path, source, target, out="one", threads=1)
    prepare_aligned(tmp_path, None, None, out="many", threads=20)
    assert read_directory_files(tmp_path / "one") == read_directory_files(tmp_path / "many")
    assert len(data.manifest["shards"]) > 2
    assert decode_pairs(data) == expected
    assert data.origin(-1).line == 40_000
    assert (
        b"tgt: 996 rows have the ids"
        in run_cli("verify", data.path, "--reference", "--sample", 999).stdout
    )
    with pytest.raises(tokenmill.UsageError, match="changed inputs"):
        prepare_aligned(tmp_path, None, b"1" + target, out="one")


def test_a_bad_line_names_its_file(tmp_path):
    with pytest.raises(tokenmill.DataError, match=r"a\.de:2: invalid UTF-8"):
        prepare_aligned(tmp_path, b"a\nb\n", b"x\n\xff\n")
    with pytest.raises(tokenmill.UsageError, match='no file for the column "tg"'):
        prepare_aligned(tmp_path, None, None, sides=({}, {"column": "tg"}))


def test_each_side_has_its_own_prefix_and_suffix_tokens(tmp_path):
    sides = (
        {"prefix": ["<extra_id_0>", "▁de"]},
        {"prefix": "<extra_id_1>", "suffix": "<extra_id_2>"},
    )
    data = prepare_aligned(
        tmp_path, b"Hello\n", b"Hallo\n", tokenizer=get_tokenizer_path("t5"), sides=sides
    )
    tokens = {
        name: list(map(load_reference_tokenizer("t5").id_to_token, ids.tolist()))
        for name, ids in data[0].items()
    }
    assert tokens == {
        "src": ["<extra_id_0>", "▁de", "▁Hello", "</s>"],
        "tgt": ["<extra_id_1>", "▁Hall", "o", "<extra_id_2>", "</s>"],
    }
    run_cli("verify", data.path, "--reference")
    with pytest.raises(tokenmill.UsageError, match='no token "deu_Latn"'):
        prepare_aligned(tmp_path, None, None, sides=({}, {"prefix": "deu_Latn"}))


def test_language_tag_is_prepended_to_its_side(tmp_path):
    tokenizer = tokenmill.Tokenizer.from_file(get_tokenizer_path("t5"))
    tokenizer.add_special_tokens(["eng_Latn", "deu_Latn"])
    tokenizer.save(tmp_path / "tokenizer.json")
    sides = {"prefix": "eng_Latn"}, {"prefix": "deu_Latn"}
    data = prepare_aligned(tmp_path, b"Hello\n", b"Hallo\n", tokenizer=tmp_path, sides=sides)
    assert [list(map(tokenizer.id_to_token, ids.tolist())) for ids in data[0].values()] == [
        ["eng_Latn", "▁Hello", "</s>"],
        ["deu_Latn", "▁Hall", "o", "</s>"],
    ]


def test_files_are_relative_to_the_recipe(tmp_path):
    (tmp_path / "a.en").write_text("a\n")
    (tmp_path / "a.label").write_text("7\n")
    text_field = f"{{type: text, tokenizer: '{DEMO_DIRECTORY}'}}"
    fields = f"{{text: {text_field}, label: {{type: value, dtype: int32}}}}"
    (tmp_path / "r.yaml").write_text(
        "sources: {s: {files: {text: a.en, label: a.label}}}\n"
        f"fields: {fields}\noutput: {{path: o}}"
    )
    assert tokenmill.prepare(tmp_path / "r.yaml")[0]["label"] == 7


def make_text_recipe(directory, corpora, tokenizer_name, **src_field_options):
    fields = {
        side: {"type": "text", "tokenizer": get_tokenizer_path(tokenizer_name)}
        for side in ("src", "tgt")
    }
    fields["src"] |= src_field_options
    return create_words_recipe(directory, corpora) | {"fields": fields}


def test_text_prefixes_apply_per_source(tmp_path):
    pair = {"src": ["The mill."], "tgt": ["Die Mühle."]}
    corpora = {
        "de": pair | {"src_prefix": "English to German: ", "tgt_suffix": "<extra_id_0>"},
        "valid": pair | {"src_prefix": "English to French: "},
    }
    data = tokenmill.prepare(make_text_recipe(tmp_path, corpora, "t5", prefix=["translate "]))
    encode = load_reference_tokenizer("t5").encode
    assert data[0]["src"].tolist() == encode("translate English to German: The mill.").ids
    assert data[0]["tgt"].tolist() == encode("Die Mühle.<extra_id_0>").ids
    assert (
        data.validation[0]["src"].tolist() == encode("translate English to French: The mill.").ids
    )
    run_cli("verify", data.path, "--reference")
    assert (
        run_cli("export", data.path, "--format", "text", "--field", "src", "--output", "-").stdout
        == b"The mill.\n"
    )


@pytest.mark.parametrize("packing", ["pad", "best_fit", "concat"])
def test_sources_are_mixed_by_their_weights(tmp_path, packing):
    corpora = {
        "a": {"src": ["one"] * 40, "tgt": ["x"] * 40},
        "b": {"src": ["two"] * 6, "tgt": ["x"] * 6, "weight": 3},
    }
    data = tokenmill.prepare(make_text_recipe(tmp_path, corpora, "gpt2"))
    loader = tokenmill.Loader(data, length=2, packing=packing, field="src")
    sample_counts = Counter(data.tokenizer("src").decode(batch["input_ids"][0]) for batch in loader)
    assert sample_counts == {"one": 40, "two": 120}


def test_overwrite_does_not_remove_an_aligned_input(tmp_path):
    prepare_aligned(tmp_path, b"a\n", b"b\n")
    output_file = tmp_path / "out/tokenizer.json"
    (tmp_path / "a.de").unlink()
    (tmp_path / "a.de").symlink_to(output_file)
    (tmp_path / "a.en").write_bytes(b"a\n" * len(output_file.read_bytes().splitlines()))
    with pytest.raises(tokenmill.UsageError, match="would remove this input"):
        prepare_aligned(tmp_path, None, None, overwrite=True)
