"""Print the loss of each document when it is unpacked, and under each packing."""

import json
import sys

import tokenmill
import torch
import transformers

data = tokenmill.Dataset(sys.argv[1])
model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()


def compute_document_losses(batch):
    with torch.no_grad():
        logits = model(**batch).logits
    token_losses = torch.nn.functional.cross_entropy(
        logits[:, :-1].transpose(1, 2), batch["labels"][:, 1:], reduction="none"
    )
    document_indices = (
        (batch["position_ids"] == 0).flatten().cumsum(0).view_as(batch["labels"])[:, 1:]
    )
    return [
        token_losses[document_indices == index].sum().item() for index in document_indices.unique()
    ]


unpacked_ids = [torch.tensor(row["text"].tolist())[None] for row in data]
result = {
    "unpacked": [model(ids, labels=ids).loss.item() * (ids.shape[1] - 1) for ids in unpacked_ids]
}
for name, options in {
    "concat": {"length": sum(ids.shape[1] for ids in unpacked_ids) + 5},
    "best_fit": {"length": 128, "packing": "best_fit", "batch_size": 2},
    "padding_free": {"length": 128, "packing": "best_fit", "batch_size": 2, "padding_free": True},
    "left": {"packing": "pad", "padding_side": "left", "batch_size": 4},
}.items():
    result[name] = [
        loss
        for batch in tokenmill.Loader(data, framework="torch", **options)
        for loss in compute_document_losses(batch)
        if loss
    ]
print(json.dumps(result))
