"""Maps `ChatTemplate.encode` over datasets, and trains TRL's SFTTrainer on the result."""

import json
import sys
from pathlib import Path

import datasets
import tokenmill
import transformers
import trl

rows_path, model_path, directory = sys.argv[1], sys.argv[2], Path(sys.argv[3])
template = tokenmill.ChatTemplate.from_pretrained(model_path)
rows = list(map(json.loads, Path(rows_path).read_text().splitlines()))
loaded = {
    "json": datasets.Dataset.from_json(rows_path, cache_dir=str(directory / "cache")),
    "structs": datasets.Dataset.from_list(rows),
}
result = {"features": repr(loaded["json"].features)}
for name, dataset in loaded.items():
    mapped = dataset.map(template.encode, remove_columns=dataset.column_names)
    recipe = {
        "sources": {"rows": {"data": dataset}},
        "fields": {"chat": {"type": "chat", "tokenizer": model_path}},
        "output": {"path": directory / name},
    }
    result[name] = {
        "mapped": list(mapped["input_ids"]),
        "prepared": [row["chat"]["input_ids"].tolist() for row in tokenmill.prepare(recipe)],
    }

tokenizer = transformers.AutoTokenizer.from_pretrained(model_path)
config = transformers.GPT2Config(vocab_size=len(tokenizer), n_embd=8, n_layer=1, n_head=1)
trainer = trl.SFTTrainer(
    model=transformers.GPT2LMHeadModel(config),
    args=trl.SFTConfig(
        output_dir=str(directory / "run"),
        max_steps=1,
        per_device_train_batch_size=len(rows),
        use_cpu=True,
        bf16=False,
        save_strategy="no",
        report_to="none",
    ),
    train_dataset=mapped,
    processing_class=tokenizer,
)
labels = next(iter(trainer.get_train_dataloader()))["labels"]
result["trained"] = sorted(tokenizer.decode(row[row != -100]) for row in labels)
result["steps"] = trainer.train().global_step
print(json.dumps(result))
