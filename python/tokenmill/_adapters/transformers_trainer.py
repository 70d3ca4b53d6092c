"""Keeps packed documents isolated under transformers' Trainer and TRL's SFTTrainer."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tokenmill._util.optional_imports import import_optional
from tokenmill.errors import UsageError

_torch = import_optional("torch", "torch", "to_torch_dataset")

Sample = dict[str, Any]


def is_sft_trainer(trainer: Any) -> bool:
    return any(base.__module__ == "trl.trainer.sft_trainer" for base in type(trainer).__mro__)


def configure_sft(arguments: Any, column_names: list[str]) -> None:
    """Stop SFTTrainer from truncating or repacking samples that are complete."""
    if "shift_labels" in column_names:
        raise UsageError("SFTTrainer shifts the labels itself; set `shift_labels=False`")
    arguments.dataset_kwargs = (arguments.dataset_kwargs or {}) | {"skip_prepare_dataset": True}


def convert_to_sft_sample(batch: dict[str, Any]) -> Sample:
    """Convert a batch of one row for TRL's collator, which ignores masks and `position_ids`."""
    sample = {key: value[0] for key, value in batch.items()}
    if "attention_mask" in sample:
        is_token = sample["attention_mask"].astype(bool)
        return {key: sample[key][is_token] for key in ("input_ids", "labels") if key in sample}
    positions = sample["position_ids"]
    sample["seq_lengths"] = np.diff(np.flatnonzero(positions == 0), append=len(positions)).tolist()
    return sample


def configure_trainer(trainer: Any, column_names: list[str]) -> None:
    """Give `trainer` a collator that keeps documents isolated. Repeated calls change nothing."""
    has_stock_loss = type(trainer).compute_loss is sys.modules["transformers"].Trainer.compute_loss
    if "shift_labels" in column_names and has_stock_loss:
        raise UsageError("Trainer's models shift the labels themselves; set `shift_labels=False`")
    collator = getattr(trainer, "data_collator", None)
    if collator is None or isinstance(collator, _IsolatingCollator):
        return
    # Dispatching slices every value of a batch by row, which would corrupt the boundaries.
    if trainer.accelerator.dataloader_config.dispatch_batches is None:
        trainer.accelerator.dataloader_config.dispatch_batches = False
    if type(collator).__module__ != "trl.trainer.sft_trainer":
        trainer.data_collator = _IsolatingCollator(collator, _accepts_boundaries(trainer.model))


def _accepts_boundaries(model: Any) -> bool:
    parameters = inspect.signature(model.forward).parameters.values()
    return hasattr(model, "config") and any(
        parameter.kind is parameter.VAR_KEYWORD for parameter in parameters
    )


def _pad_samples(samples: list[Sample]) -> list[Sample]:
    """Pad each sequence on the right, to the longest of its key."""
    padded_samples = [dict(sample) for sample in samples]
    for key, value in samples[0].items():
        if _torch.is_tensor(value) and value.ndim > 0:
            rows = _torch.nn.utils.rnn.pad_sequence(
                [sample[key] for sample in samples],
                batch_first=True,
                padding_value=-100 if key.endswith("labels") else 0,
            )
            for sample, row in zip(padded_samples, rows, strict=True):
                sample[key] = row
    return padded_samples


def _compute_boundaries(position_ids: Any) -> Sample:
    """Return the arguments with which flash attention isolates documents at any batch size."""
    starts = (position_ids.flatten() == 0).nonzero().flatten()
    boundaries = _torch.cat([starts, _torch.tensor([position_ids.numel()])]).to(_torch.int32)
    max_length = int(boundaries.diff().max())
    return {
        "cu_seq_lens_q": boundaries,
        "cu_seq_lens_k": boundaries,
        "max_length_q": max_length,
        "max_length_k": max_length,
    }


class _IsolatingCollator:
    """Replaces Trainer's default collators for a loader's samples, and checks any other."""

    def __init__(self, collator: Callable[[list[Sample]], Any], adds_boundaries: bool) -> None:
        transformers = sys.modules["transformers"]
        self._collator = collator
        self._adds_boundaries = adds_boundaries
        self._stack_samples = transformers.default_data_collator
        self._is_default = collator is self._stack_samples or type(collator) in (
            transformers.DataCollatorWithPadding,
            transformers.DefaultDataCollator,
        )
        # Trainer saves the tokenizer of its collator.
        self.tokenizer = getattr(collator, "tokenizer", None)

    def __call__(self, samples: list[Sample]) -> Any:
        first = samples[0]
        # The trainer may also have an evaluation set of another kind.
        has_positions = isinstance(first, dict) and _torch.is_tensor(first.get("position_ids"))
        is_packed = "attention_mask" not in first if has_positions else "seq_lengths" in first
        if self._is_default and has_positions:
            batch = self._stack_samples(_pad_samples(samples))
        else:
            batch = self._collator(samples)
        if not is_packed:
            return batch
        self._check_isolation(samples, batch)
        if self._adds_boundaries:
            return {"use_cache": False, **_compute_boundaries(batch["position_ids"]), **batch}
        return batch

    def _check_isolation(self, samples: list[Sample], batch: Any) -> None:
        document_count = sum(
            len(sample["seq_lengths"])
            if "seq_lengths" in sample
            else int((sample["position_ids"] == 0).sum())
            for sample in samples
        )
        if batch.get("attention_mask") is not None and batch["attention_mask"].ndim == 2:
            cause = "adds an `attention_mask`"
        elif "position_ids" not in batch or (batch["position_ids"] == 0).sum() < document_count:
            cause = "does not keep `position_ids`"
        else:
            return
        name = getattr(self._collator, "__name__", type(self._collator).__name__)
        raise UsageError(
            f"the collator {name} {cause}, so packed documents would attend to each other;"
            " omit `data_collator`"
        )
