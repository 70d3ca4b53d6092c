"""Specs and the loader with torch, a real model and TRL."""

import re
import subprocess
from pathlib import Path

import pytest
import spec_cases
from chats import create_conversation, prepare_chat_dataset
from support import (
    DEMO_DIRECTORY,
    get_consumers_python,
    get_tokenizer_path,
    load_corpus,
    prepare,
    run_consumer,
    write_jsonl,
)
from words import get_parallel_path

SCRIPTS = Path(__file__).parent / "scripts"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("training")
    documents = [text[: 60 + 9 * index] for index, text in enumerate(load_corpus("english")[:12])]
    return prepare(
        directory / "out",
        write_jsonl(directory / "a.jsonl", documents),
        tokenizer=get_tokenizer_path("gpt2"),
    )


def test_specs_give_the_expected_results_on_torch_tensors():
    result = run_consumer(SCRIPTS / "spec_cases_with_torch.py", Path(spec_cases.__file__).parent)
    assert result == {
        "cases": [case["expected"] for case in spec_cases.CASES],
        "meta_device": ["shape"],
        "dtypes": [],
        "sparse_or_autograd": ["dtype"] * 3,
        "range": ["range"],
    }


def test_packing_preserves_per_document_loss(data):
    result = run_consumer(SCRIPTS / "packed_losses.py", data.path)
    for name, losses in result.items():
        assert sorted(losses) == pytest.approx(sorted(result["unpacked"]), rel=1e-4), name


def test_trl_trains_on_packed_parquet(data, tmp_path):
    data.export("parquet", tmp_path / "a.parquet", pack=128)
    step_count, zero_position_count, document_count, _ = run_consumer(
        SCRIPTS / "trl_steps.py",
        tmp_path / "a.parquet",
        get_tokenizer_path("gpt2").parent,
        tmp_path,
    )
    assert (step_count, zero_position_count) == (2, document_count)
    assert document_count > 1


def test_trl_trains_on_the_answers_of_packed_conversations(tmp_path):
    (tmp_path / "t.jinja").write_text(
        "{% for m in messages %}{{ m.role }}:\n{{ m.content }}<|endoftext|>{% endfor %}"
        "{% if add_generation_prompt %}assistant:\n{% endif %}"
    )
    rows = [{"messages": create_conversation(f"Question {index}", "Yes")} for index in range(20)]
    chats = prepare_chat_dataset(
        tmp_path, rows, "gpt2", {"chat": {"template": tmp_path / "t.jinja"}}
    )
    chats.export("parquet", tmp_path / "a.parquet", pack=64)
    step_count, zero_position_count, conversation_count, labels = run_consumer(
        SCRIPTS / "trl_steps.py",
        tmp_path / "a.parquet",
        get_tokenizer_path("gpt2").parent,
        tmp_path,
    )
    assert (step_count, zero_position_count) == (2, conversation_count)
    assert conversation_count > 1
    # GPT-2's ids of "Yes" and <|endoftext|>.
    assert labels == [5297, 50256] * conversation_count


def test_language_model_example_reduces_loss(tmp_path):
    data = prepare(tmp_path / "out", DEMO_DIRECTORY / "corpus.jsonl")
    output = subprocess.check_output(
        [get_consumers_python(), DEMO_DIRECTORY.parent / "train_language_model.py", data.path],
        text=True,
    )
    losses = list(map(float, re.findall(r"loss ([\d.]+)", output)))
    assert losses[-1] < losses[0] - 0.5


def test_translation_example_reduces_loss(tmp_path):
    example = DEMO_DIRECTORY.parent / "train_translation_model.py"
    files = get_parallel_path("src-train.txt"), get_parallel_path("tgt-train.txt"), tmp_path / "out"
    output = subprocess.check_output([get_consumers_python(), example, *files], text=True)
    losses = list(map(float, re.findall(r"loss ([\d.]+)", output)))
    assert len(losses) == 40
    assert max(losses[-5:]) < 0.8 * losses[0]
