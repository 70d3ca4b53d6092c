"""Tables that are syntactically valid but ambiguous."""

import csv

import pytest
import tokenmill
from support import get_data_path, prepare, read_stored_texts
from tokenmill.records import read_table


def read_text_as_table(tmp_path, content, **options):
    (tmp_path / "a.csv").write_text(content)
    return read_table(tmp_path / "a.csv", **options)


@pytest.mark.parametrize("on_error", ["stop", "skip"])
@pytest.mark.parametrize(
    ("name", "header", "template"),
    [
        ("a.tsv", "id\ttext", "{index}\t{text}"),
        ("a.tsv", "text\ttarget", "{text}\tLe moulin"),
        ("a.tsv", "text", "{text}"),
        ("a.csv", "id,text,label", "u{index},{text},1"),
    ],
)
@pytest.mark.parametrize("closing_text", ['a nail of 5"', 'she said "no" twice'])
def test_stray_quotes_do_not_merge_rows(tmp_path, name, header, template, closing_text, on_error):
    texts = [f"row {index}" for index in range(1000)]
    texts[100], texts[990] = '"To be or not', closing_text
    lines = [template.format(index=index, text=text) for index, text in enumerate(texts)]
    (path := tmp_path / name).write_text("\n".join([header, *lines, ""]))
    with pytest.raises(tokenmill.DataError, match=r":102: .*quoting.* line 102 to line 992"):
        prepare(tmp_path / "out", path, on_error=on_error)
    assert read_stored_texts(prepare(tmp_path / "out", path, source={"quoting": False})) == texts


@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("key", ["1", "first"])
@pytest.mark.parametrize(
    "text",
    [
        "one\ntwo\n\nthree",
        "def f():\n\tx = 1\n\treturn x",
        "Dear all\nyes, it is\nno, it is not\nwell, perhaps",
        "a\tb\nc\td\ne,f",
        "line\n" * 500,
    ],
    ids=range(5),
)
def test_quoted_cell_with_newlines_is_one_row(tmp_path, delimiter, key, text):
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "text"), (key, text), (2, "b")])
    assert read_stored_texts(prepare(tmp_path / "out", tmp_path / "a.csv")) == [text, "b"]


def test_stray_quotes_are_detected_despite_a_number_in_a_column_of_text(tmp_path):
    lines = ["title\ttext", '1984\t"It was', *["Emma\ta novel"] * 50, 'Nails\t5"']
    (path := tmp_path / "a.tsv").write_text("\n".join(lines))
    with pytest.raises(tokenmill.DataError, match="line 2 to line 53"):
        prepare(tmp_path / "out", path)


@pytest.mark.parametrize("keys", [range(40), range(40, 0, -1)], ids=["ascending", "descending"])
@pytest.mark.parametrize(
    ("quote_distance", "unusual_row_index", "unusual_text"),
    [(2, 11, "a\tb"), (8, 11, "a\tb"), (20, 3, '"Hello, ""you"""')],
)
def test_stray_quotes_are_detected_despite_one_unusual_row(
    tmp_path, keys, quote_distance, unusual_row_index, unusual_text
):
    texts = {10: '"open', 10 + quote_distance: 'size 12"', unusual_row_index: unusual_text}
    lines = [f"{key}\t{texts.get(row, 'a sentence')}\n" for row, key in enumerate(keys)]
    (path := tmp_path / "a.tsv").write_text("id\ttext\n" + "".join(lines))
    with pytest.raises(tokenmill.DataError, match=f"line 12 to line {12 + quote_distance}"):
        prepare(tmp_path / "out", path)


def test_key_sequence_distinguishes_merged_rows_from_multiline_cell(tmp_path):
    (path := tmp_path / "a.csv").write_text('id,text\n1,"open\n2,close"\n3,x\n')
    with pytest.raises(tokenmill.DataError, match="line 2 to line 3"):
        prepare(tmp_path / "out", path)
    path.write_text('id,text\n1,"It costs\n2,000"\n2,x\n')
    assert read_stored_texts(prepare(tmp_path / "out", path)) == ["It costs\n2,000", "x"]


@pytest.mark.parametrize("content", ["id,text\n1,a\n", '"text","id"\r\na,1\r\n', "text\na\n"])
def test_a_repeated_header_may_have_a_byte_order_mark(tmp_path, content):
    (path := tmp_path / "a.csv").write_bytes(content.encode("utf-8-sig") * 2)
    data = prepare(tmp_path / "out", path)
    assert (read_stored_texts(data), data.manifest["rows"]["dropped"]) == (["a"] * 2, {"header": 1})
    path.write_bytes("id,x\na,1\n".encode("utf-8-sig") * 2)
    assert read_table(path).keys.tolist() == ["a", "a"]


@pytest.mark.parametrize(
    ("content", "expected_hint"),
    [("PAR1\x15", "Table.from_arrow"), ("r1,0:1\nr2,1:2\n", "`input_format=svmlight`")],
)
def test_error_hints_refer_to_the_table_api(tmp_path, content, expected_hint):
    with pytest.raises(tokenmill.DataError, match=expected_hint):
        read_text_as_table(tmp_path, content)


def test_a_cell_that_looks_like_rows_can_be_accepted(tmp_path):
    (path := tmp_path / "a.tsv").write_text('id\ttext\n1\t"a\n2\tb"\n')
    data = prepare(tmp_path / "out", path, source={"multiline_cells": True})
    assert read_stored_texts(data) == ["a\n2\tb"]


def test_stray_quotes_do_not_merge_tag_rows(tmp_path):
    with pytest.raises(tokenmill.DataError, match=r"quoting.* line 1 to line 3"):
        read_text_as_table(tmp_path, 'r1,"a\nr2,b\nr3,5"\n', input_format="tag")


@pytest.mark.parametrize(
    "content",
    [
        "u1,25,170\nu2,31,180\n",
        "u1,1,2,3\nu2,4,5,6\n",
        "u1,25,170\n",
        "alice,25,170\nbob,31,180\n",
        "alice,25,170\nbob,31.5,180.5\n",
        "alice,10,20,30\nbob,31,18,4\n",
        "alice,0,1\nbob,1,0\n",
        "alice;25\nbob;31\n",
        "alice,1985,2010\nbob,1990,2015\n",
        "alice,True,False\nbob,False,True\n",
        "0,25,170\n1,31,180\n",
        "u1,NA,NA\nu2,1,2\n",
    ],
)
def test_first_data_row_is_not_parsed_as_header(tmp_path, content):
    with pytest.raises(tokenmill.DataError, match=r":1: .*no header"):
        read_text_as_table(tmp_path, content)


@pytest.mark.parametrize(
    "content",
    [
        "country,2019,2021\nFrance,67,68\n",
        "id,25,170\nu2,31,180\n",
        ",0,1\n0,31,180\n",
        "gene,0,1,2\nTP53,4,7,1\n",
        "id,2023,2022\nDE,1.5,2.5\n",
        "id,0.1,0.5,0.9\na,1.5,2.5,3\n",
    ],
)
def test_column_names_may_be_numbers(tmp_path, content):
    table = read_text_as_table(tmp_path, content)
    assert (len(table), table.schema["header"]) == (1, content.split("\n")[0].split(",")[1:])


@pytest.mark.parametrize("has_values", [True, False])
def test_fate_tag_files_load_with_fate_options(has_values):
    name = "breast_hetero_host_tag_value" if has_values else "mock_tag_hetero_host"
    path = get_data_path(f"corpora/tables/{name}.csv")
    table = read_table(path, input_format="tag", delimitor=";", tag_with_value=has_values)
    keys, values = zip(*(line.split(",", 1) for line in path.read_text().split()), strict=True)
    tags = {item.split(":")[0] for value in values for item in value.split(";")}
    assert (table.keys.tolist(), table.schema["header"]) == (list(keys), sorted(tags))


@pytest.mark.parametrize(
    ("content", "options", "keys"),
    [
        ("a,1 0:2 1:3\nb,0 1:4\n", {"input_format": "sparse", "with_label": True}, ["a", "b"]),
        ("a\tx:2 y:3\nb\ty:4\n", {"input_format": "tag", "tag_with_value": True}, ["a", "b"]),
        ("a,b 0:2 1:3\nc,d 1:4\n", {"input_format": "sparse"}, ["a,b", "c,d"]),
    ],
)
def test_the_key_may_have_its_own_delimiter(tmp_path, content, options, keys):
    table = read_text_as_table(tmp_path, content, delimitor=" ", **options)
    assert (table.keys.tolist(), table.features.tolist()) == (keys, [[2, 3], [0, 4]])


def test_malformed_row_does_not_affect_key_delimiter_detection(tmp_path):
    options = {"input_format": "tag", "delimitor": ";"}
    assert read_text_as_table(tmp_path, "1,a;b\n,\n2,b\n", **options).keys.tolist() == ["1", "2"]
    with pytest.raises(tokenmill.DataError, match=':1: the key "id" is not followed'):
        read_text_as_table(tmp_path, "id;tags\n1,a;b\n2,b\n", **options)


def test_lone_carriage_returns_are_detected_despite_a_line_feed_in_a_cell(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(b'id,text,n\r1,"a\nb",2\r')
    with pytest.raises(tokenmill.DataError, match="CR alone"):
        prepare(tmp_path / "out", path)


def test_dense_column_merged_into_key_is_rejected(tmp_path):
    with pytest.raises(tokenmill.DataError, match=r'"id,x0", seems to be two'):
        read_text_as_table(tmp_path, "id,x0;x1\n133,0.5;2\n", delimitor=";")


def test_table_over_the_dense_width_limit_is_readable_only_as_sparse(tmp_path):
    table = read_text_as_table(tmp_path, f"r1,{2**20}:1\n", input_format="sparse")
    for make_dense in (lambda: table.features, lambda: table[0], table.to_arrow):
        with pytest.raises(tokenmill.UsageError, match="too many to make dense"):
            make_dense()
    table = read_table(tmp_path / "a.csv", input_format="sparse", output_format="sparse")
    assert table.features.shape == (1, 2**20 + 1)
