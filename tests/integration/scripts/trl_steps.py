"""Train TRL's SFTTrainer for two steps on a packed Parquet export.

Print the step count, and three values for the first packed row: the number of position ids that
are 0, the document count, and the list of labels that are trained on.
"""

import json
import sys

import datasets
import transformers
import trl

parquet_path, tokenizer_path, directory = sys.argv[1:]
config = transformers.LlamaConfig(
    vocab_size=50257,
    hidden_size=16,
    intermediate_size=16,
    num_hidden_layers=1,
    num_attention_heads=2,
)
trainer = trl.SFTTrainer(
    transformers.LlamaForCausalLM(config),
    trl.SFTConfig(
        directory,
        packing=False,
        padding_free=True,
        max_length=None,
        max_steps=2,
        per_device_train_batch_size=1,
        use_cpu=True,
        bf16=False,
    ),
    train_dataset=datasets.load_dataset("parquet", data_files=parquet_path, cache_dir=directory)[
        "train"
    ],
    processing_class=transformers.AutoTokenizer.from_pretrained(
        tokenizer_path, pad_token="<|endoftext|>"
    ),
)
batch = trainer.data_collator([trainer.train_dataset[0]])
zero_position_count = (batch["position_ids"] == 0).sum().item()
labels = batch["labels"][batch["labels"] != -100].tolist()
document_count = len(trainer.train_dataset[0]["seq_lengths"])
print("\n" + json.dumps([trainer.train().global_step, zero_position_count, document_count, labels]))
