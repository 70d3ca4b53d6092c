"""Train a tiny encoder-decoder: `python train_translation_model.py SOURCE TARGET OUT`.

It needs torch. SOURCE and TARGET have a sentence on each line, and OUT becomes the dataset.
"""

import sys

import tokenmill
import torch
from torch import nn

source, target, output = sys.argv[1:]
words = {"type": "words", "src_vocab_size": 2000, "tgt_vocab_size": 2000}
data = tokenmill.prepare(
    {
        "sources": {"train": {"files": {"src": source, "tgt": target}}},
        "fields": {"words": words | {"transforms": ["filtertoolong", "tokendrop"]}},
        "output": {"path": output},
    }
)
vocabs = data.fields.vocabs


class Translator(nn.Module):
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.source = nn.Embedding(len(vocabs["src"]), width)
        self.target = nn.Embedding(len(vocabs["tgt"]), width)
        self.encoder = nn.GRU(width, width, batch_first=True)
        self.decoder = nn.GRU(width, width, batch_first=True)
        self.scores = nn.Linear(width, len(vocabs["tgt"]))

    def forward(self, src: torch.Tensor, lengths: torch.Tensor, tgt: torch.Tensor) -> torch.Tensor:
        # The rows of a batch are sorted by descending length, as pack_padded_sequence requires.
        packed = nn.utils.rnn.pack_padded_sequence(self.source(src), lengths, batch_first=True)
        _, state = self.encoder(packed)
        return self.scores(self.decoder(self.target(tgt), state)[0])


torch.manual_seed(0)
model = Translator()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
criterion = nn.CrossEntropyLoss(ignore_index=vocabs["tgt"]["<blank>"])
loader = tokenmill.Loader(data, max_tokens=1024, framework="torch")

for step in range(40):
    batch = next(iter(loader))
    scores = model(batch["src"], batch["src_lengths"], batch["tgt"][:, :-1])
    loss = criterion(scores.flatten(0, 1), batch["tgt"][:, 1:].flatten())
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(f"step {step}, loss {loss.item():.3f}")
print("predicted:", *data.fields.decode(scores[0].argmax(-1).numpy()))
