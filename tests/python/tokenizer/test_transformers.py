"""`tokenmill.accelerate` changes no result of a transformers tokenizer."""

import copy
import functools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tokenmill
import transformers
from support import get_tokenizer_path

TEXTS = ["The mill grinds , doesn't it ? ----------", "磨坊 🌾 " * 12, ""]
# Copying a reference tokenizer perturbs its Unigram scores, which changes how it breaks the ties
# between segmentations of a run of dashes.
TEXTS_WITHOUT_TIES = [text.rstrip("-") for text in TEXTS]
CHAT = [{"role": "user", "content": "Grind this."}, {"role": "assistant", "content": "Done 🌾"}]
GENERATION_TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content }}{% endgeneration %}{% else %}{{ m.content }}{% endif %}"
    "\n{% endfor %}"
)


@functools.lru_cache(maxsize=1)
def load_accelerated_and_reference(name):
    """Return the accelerated and the unmodified transformers tokenizer of the model `name`."""

    def load():
        tokenizer = transformers.AutoTokenizer.from_pretrained(get_tokenizer_path(name).parent)
        tokenizer.add_special_tokens({} if tokenizer.pad_token else {"pad_token": "[PAD]"})
        return tokenizer

    return tokenmill.accelerate(load()), load()


def collect_outputs(tokenizer, *inputs, **options):
    output_names = ["token_type_ids", "special_tokens_mask", "offsets_mapping", "length"]
    batch = tokenizer(*inputs, **{f"return_{name}": True for name in output_names}, **options)
    rows = range(len(batch.encodings))
    return dict(batch), [
        (batch.tokens(index), batch.word_ids(index), batch.sequence_ids(index)) for index in rows
    ]


def run_with_new_tokens(tokenizer):
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.add_tokens(["mill", transformers.AddedToken("磨", lstrip=True)])
    tokenizer.add_special_tokens({"extra_special_tokens": ["<sack>"]})
    ids = tokenizer("a mill <sack> 磨坊").input_ids
    return (
        ids,
        len(tokenizer),
        tokenizer.decode(ids, skip_special_tokens=True),
        tokenizer.added_tokens_decoder,
    )


def run_with_other_post_processor(tokenizer):
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.eos_token = tokenizer.pad_token
    tokenizer.add_eos_token = True
    return collect_outputs(tokenizer, TEXTS_WITHOUT_TIES)


def run_collators(tokenizer):
    rows = [dict(tokenizer(text)) for text in TEXTS[:2]]
    padding = transformers.DataCollatorWithPadding(tokenizer, return_tensors="np")
    causal = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False, return_tensors="np")
    return [
        {key: np.asarray(value).tolist() for key, value in collator(rows).items()}
        for collator in (padding, causal)
    ]


SCENARIOS = {
    "single text": lambda tokenizer: (
        collect_outputs(tokenizer, TEXTS[0]),
        tokenizer.tokenize(TEXTS[1]),
        tokenizer(TEXTS[0]).char_to_token(5),
    ),
    "padding": lambda tokenizer: collect_outputs(
        tokenizer, TEXTS, padding=True, pad_to_multiple_of=8
    ),
    "left padding": lambda tokenizer: collect_outputs(
        tokenizer, TEXTS, padding="max_length", max_length=99, padding_side="left"
    ),
    "truncation": lambda tokenizer: collect_outputs(
        tokenizer, TEXTS, truncation=True, max_length=9, stride=2, return_overflowing_tokens=True
    ),
    "pairs": lambda tokenizer: collect_outputs(
        tokenizer, TEXTS, TEXTS[::-1], truncation=True, max_length=20
    ),
    "pretokenized input": lambda tokenizer: collect_outputs(
        tokenizer, [["The", "mill's"], ["磨坊"]], is_split_into_words=True
    ),
    "split special": lambda tokenizer: (
        tokenizer(f"a{tokenizer.pad_token}", split_special_tokens=True).input_ids
    ),
    "decode": lambda tokenizer: (
        tokenizer.batch_decode(tokenizer(TEXTS).input_ids),
        tokenizer.convert_tokens_to_string(tokenizer.tokenize(TEXTS[1])),
    ),
    "vocabulary": lambda tokenizer: (
        tokenizer.get_vocab(),
        tokenizer.vocab_size,
        len(tokenizer),
        tokenizer.added_tokens_decoder,
        tokenizer.all_special_ids,
    ),
    "chat": lambda tokenizer: dict(
        tokenizer.apply_chat_template(
            CHAT, chat_template=tokenizer.chat_template or GENERATION_TEMPLATE
        )
    ),
    "chat mask": lambda tokenizer: dict(
        tokenizer.apply_chat_template(
            CHAT, chat_template=GENERATION_TEMPLATE, return_assistant_tokens_mask=True
        )
    ),
    "collators": run_collators,
    "new tokens": run_with_new_tokens,
    "post-processor": run_with_other_post_processor,
    "deepcopy": lambda tokenizer: collect_outputs(copy.deepcopy(tokenizer), TEXTS_WITHOUT_TIES),
    "pickle": lambda tokenizer: collect_outputs(
        pickle.loads(pickle.dumps(tokenizer)), TEXTS_WITHOUT_TIES
    ),
    "pickled batch": lambda tokenizer: pickle.loads(pickle.dumps(tokenizer(TEXTS))).word_ids(1),
}


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("name", ["bert", "t5", "mistral", "llama3"], scope="module")
def test_accelerated_results_match_reference(name, scenario):
    accelerated, reference = load_accelerated_and_reference(name)
    assert SCENARIOS[scenario](accelerated) == SCENARIOS[scenario](reference)


def test_copies_stay_accelerated_and_saving_works(tmp_path):
    accelerated, reference = load_accelerated_and_reference("bert")
    for clone in (copy.deepcopy(accelerated), pickle.loads(pickle.dumps(accelerated))):
        assert isinstance(clone.backend_tokenizer, tokenmill.Tokenizer)
    accelerated.save_pretrained(tmp_path)
    assert transformers.AutoTokenizer.from_pretrained(tmp_path)(TEXTS) == reference(TEXTS)


def test_copying_changes_no_ids():
    accelerated, reference = load_accelerated_and_reference("t5")
    assert copy.deepcopy(copy.deepcopy(accelerated))(TEXTS).input_ids == reference(TEXTS).input_ids


def test_parse_response_matches_reference():
    schema = {"start_anchor": "<s>", "fields": {"content": {"close": "</s>", "content": "text"}}}
    actual = [
        tokenizer.parse_response(
            tokenizer("Done 🌾</s>", add_special_tokens=False).input_ids, schema, prefix=""
        )
        for tokenizer in load_accelerated_and_reference("mistral")
    ]
    assert actual[0] == actual[1] == {"content": "Done 🌾"}


def test_tokenizer_is_accepted_as_tokenizer_object():
    wrapped = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenmill.Tokenizer.from_file(get_tokenizer_path("bert")),
        pad_token="[PAD]",
    )
    assert (
        wrapped(TEXTS, padding=True).input_ids
        == load_accelerated_and_reference("bert")[1](TEXTS, padding=True).input_ids
    )


def test_max_length_is_isolated_between_threads():
    accelerated, lengths = load_accelerated_and_reference("bert")[0], [8, 16, 32, 64] * 300
    with ThreadPoolExecutor(4) as pool:
        actual = pool.map(
            lambda n: accelerated("mill " * 999, truncation=True, max_length=n), lengths
        )
        assert [len(batch.input_ids) for batch in actual] == lengths


def test_a_call_does_not_change_the_pickle():
    accelerated = load_accelerated_and_reference("bert")[0]
    accelerated("mill")
    before = pickle.dumps(accelerated)
    accelerated("mill " * 9, truncation=True, max_length=4, padding=True)
    assert pickle.dumps(accelerated) == before


def test_accelerate_rejects_object_without_backend():
    with pytest.raises(TypeError, match="backend_tokenizer"):
        tokenmill.accelerate("gpt2")
