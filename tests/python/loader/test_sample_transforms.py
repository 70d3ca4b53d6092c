"""Fill-in-the-middle and masked language modeling."""

import json

import numpy as np
import pytest
import tokenmill
from support import get_data_path, get_tokenizer_path, prepare, write_jsonl
from tokenmill import Loader

# Qwen 3's <|fim_prefix|>, <|fim_middle|>, <|fim_suffix|> and <|endoftext|>.
PREFIX, MIDDLE, SUFFIX, EOS = 151659, 151660, 151661, 151643


def prepare_paragraphs(directory, tokenizer_name):
    with get_data_path("corpora/english.jsonl").open() as file:
        lines = (line for row in file for line in json.loads(row)["text"].splitlines())
        texts = [line[:400] for line, _ in zip(filter(str.strip, lines), range(1500), strict=False)]
    rows = write_jsonl(directory / "a.jsonl", texts)
    return prepare(directory / "out", rows, tokenizer=get_tokenizer_path(tokenizer_name))


@pytest.fixture(scope="module")
def qwen_data(tmp_path_factory):
    return prepare_paragraphs(tmp_path_factory.mktemp("qwen"), "qwen3")


def undo_fim(ids):
    """Return the original order of `ids`. In SPM, the prefix directly precedes the middle."""
    if ids[0] != PREFIX:
        return ids
    end = len(ids) - (ids[-1] == EOS)
    suffix, middle = ids.index(SUFFIX), ids.index(MIDDLE)
    return ids[1:suffix] + ids[middle + 1 : end] + ids[suffix + 1 : middle] + ids[end:]


@pytest.mark.parametrize(("packing", "spm_rate"), [("concat", 0), ("best_fit", 0.5), ("pad", 1)])
def test_fim_rearranges_half_of_the_documents_and_loses_no_token(qwen_data, packing, spm_rate):
    transforms = [{"type": "fim", "rate": 0.5, "spm_rate": spm_rate}]
    loader = Loader(qwen_data, 512, 4, packing, transforms=transforms, source_ids=True)
    token_count, first_ids = 0, []
    for step in range(len(loader)):
        batch = loader[step]
        loader.spec.validate(batch, exact_match=True)
        for index, origins in enumerate(loader.get_origins(step)):
            size = (batch["source_ids"][index] == 0).sum()
            ids, labels = batch["input_ids"][index, :size], batch["labels"][index, :size]
            is_start = batch["position_ids"][index, :size] == 0
            assert (labels == ids)[~is_start].all()
            documents = np.split(ids, np.flatnonzero(is_start))[1:]
            for document, origin in zip(documents, origins, strict=True):
                expected = qwen_data[origin.row]["text"][origin.start : origin.stop].tolist()
                assert undo_fim(document.tolist()) == expected
                token_count += len(expected)
                first_ids.append(document[0])
                if spm_rate == 1 and document[0] == PREFIX:
                    assert document[1] == SUFFIX
    assert token_count == sum(len(row["text"]) for row in qwen_data)
    assert first_ids.count(PREFIX) / len(first_ids) == pytest.approx(0.5, abs=0.05)


def test_transforms_depend_on_the_sample_position_and_not_on_the_ranks(qwen_data):
    def list_samples(world_size, epoch=0):
        options = {"transforms": [{"type": "fim"}], "shuffle": False, "world_size": world_size}
        loaders = [
            Loader(qwen_data, 64, 6 // world_size, rank=n, **options) for n in range(world_size)
        ]
        for loader in loaders:
            loader.set_epoch(epoch)
        return [
            row.tolist() for step in range(5) for one in loaders for row in one[step]["input_ids"]
        ]

    assert list_samples(1) == list_samples(3) != list_samples(1, epoch=1)


def test_fim_applies_only_to_the_named_sources(qwen_data):
    transforms = [{"type": "fim", "rate": 1, "sources": ["code"]}]
    batch = Loader(
        {"web": qwen_data, "code": qwen_data}, 256, 16, transforms=transforms, source_ids=True
    )[0]
    assert set(batch["source_ids"][batch["input_ids"] == PREFIX]) == {1}


def test_mlm_has_the_rates_of_bert(tmp_path):
    data = prepare_paragraphs(tmp_path, "bert")
    options = {"batch_size": len(data), "packing": "pad"}
    original = Loader(data, **options)[0]["input_ids"]
    batch = Loader(data, batch_size=len(data), transforms=[{"type": "mlm"}])[0]
    ids, is_selected = batch["input_ids"], batch["labels"] != -100
    is_special = np.isin(original, [0, 100, 101, 102])
    assert not is_selected[is_special].any()
    assert (np.where(is_selected, batch["labels"], ids) == original).all()
    assert is_selected[~is_special].mean() == pytest.approx(0.15, abs=0.01)
    assert (ids == 103)[is_selected].mean() == pytest.approx(0.8, abs=0.02)
    assert (ids == original)[is_selected].mean() == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize(
    ("transform", "options", "message"),
    [
        ({"type": "mlm"}, {}, "set mask_token"),
        ({"type": "fim", "rate": 2}, {}, "rate must be from 0 to 1, got 2"),
        ({"type": "fim", "rat": 1}, {}, 'did you mean "rate"'),
        ({"type": "fim", "sources": ["code"]}, {}, 'no source is named "code"'),
        ({"type": "fim", "middle_token": "<MID>"}, {}, "has no <MID>"),
        ({"type": "fim"}, {"max_tokens": 64}, "bucket"),
    ],
)
def test_invalid_transforms_are_rejected(qwen_data, transform, options, message):
    with pytest.raises(tokenmill.UsageError, match=message):
        Loader(qwen_data, 16, transforms=[transform], **options)
