"""Train tokenizer.json on corpus.jsonl."""

import json
from pathlib import Path

from tokenmill import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

demo_directory = Path(__file__).parent
rows = (demo_directory / "corpus.jsonl").read_text(encoding="utf-8").splitlines()

tokenizer = Tokenizer(models.BPE())
tokenizer.normalizer = normalizers.NFC()
tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
tokenizer.decoder = decoders.ByteLevel()
trainer = trainers.BpeTrainer(
    vocab_size=600,
    special_tokens=["<|endoftext|>"],
    initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
    show_progress=False,
)
tokenizer.train_from_iterator((json.loads(row)["text"] for row in rows), trainer)
tokenizer.save(str(demo_directory / "tokenizer.json"), pretty=False)
