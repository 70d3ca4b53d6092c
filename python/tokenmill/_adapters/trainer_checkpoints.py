"""Ties the checkpoints of transformers' Trainer to the samples that it has read.

Trainer resumes by skipping batches, which is right only if the samples and the batch size are the
same as in the first run.
"""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenmill._util.optional_imports import import_optional
from tokenmill.errors import UsageError

if TYPE_CHECKING:
    from tokenmill._adapters.torch_samples import SampleDataset

_transformers = import_optional("transformers", "transformers", "Trainer")
_TrainerCallback: Any = _transformers.TrainerCallback
_STATE_FILE_NAME = "tokenmill_loader.json"


class _CheckpointCallback(_TrainerCallback):  # type: ignore[misc]
    def __init__(self, dataset: SampleDataset) -> None:
        self._dataset = dataset

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Check the order of a checkpoint, or record the order in the state that Trainer saves."""
        sizes = args.train_batch_size * args.world_size, args.gradient_accumulation_steps
        order = hashlib.sha256(f"{self._dataset._state} {sizes}".encode()).hexdigest()
        saved_order = state.stateful_callbacks.setdefault("tokenmill", {"order": order})["order"]
        if state.global_step > 0 and (saved_order != order or args.ignore_data_skip):
            raise UsageError(
                "Trainer would repeat or skip samples, since the loader's options, its position or"
                " the global batch size differ from the checkpoint's, or `ignore_data_skip` is set."
                " To change them, start a new run from the checkpoint's weights, with a loader that"
                f" has loaded the checkpoint's {_STATE_FILE_NAME}"
            )

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        directory = Path(args.output_dir) / f"checkpoint-{state.global_step}"
        if not args.should_save or not directory.is_dir():
            return
        step_size = args.train_batch_size * args.world_size * args.gradient_accumulation_steps
        epoch_size = self._dataset._count_samples(0)
        epoch, step = divmod(state.global_step, -(-epoch_size // step_size))
        saved_state = self._dataset._save_state_after(epoch * epoch_size + step * step_size)
        (directory / _STATE_FILE_NAME).write_text(saved_state)


def track_checkpoints(trainer: Any, dataset: SampleDataset) -> None:
    """Add the callback if `trainer` trains on `dataset`. Repeated calls change nothing."""
    if getattr(trainer, "train_dataset", None) is dataset and hasattr(trainer, "callback_handler"):
        trainer.remove_callback(_CheckpointCallback)
        trainer.add_callback(_CheckpointCallback(dataset))
