"""Train a tiny Llama for a few steps: `python train_language_model.py DATASET`.

It needs torch and transformers. `make demo` writes a dataset in build/demo.
"""

import sys

import tokenmill
import torch
import transformers
from tokenmill.specs import SpecDict, TensorSpec

data = tokenmill.Dataset(sys.argv[1])
torch.manual_seed(0)
config = transformers.LlamaConfig(
    vocab_size=data.tokenizer().get_vocab_size(),
    hidden_size=64,
    intermediate_size=128,
    num_hidden_layers=2,
    num_attention_heads=4,
    max_position_embeddings=128,
)
model = transformers.LlamaForCausalLM(config)
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)

tensor = TensorSpec("batch, length", torch.int64, "torch")
expected_specs = {
    "input_ids": tensor.within(0, config.vocab_size),
    "labels": tensor.within(0, config.vocab_size, ignore=-100),
    "position_ids": tensor.within(0, config.max_position_embeddings),
}
loader = tokenmill.Loader(
    data,
    length=128,
    batch_size=2,
    packing="best_fit",
    framework="torch",
    expect=SpecDict(expected_specs, tie=True),
)

for step in range(30):
    loss = model(**next(iter(loader))).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(f"step {step}, loss {loss.item():.3f}")
