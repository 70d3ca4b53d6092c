"""Reacts to the `isinstance` checks with which torch and the trainers inspect a `Loader`.

Such a check is the only call that they make before they shard, batch or copy a dataset.
"""

from __future__ import annotations

import sys
import warnings
from typing import TYPE_CHECKING

from tokenmill._adapters.call_stack import Caller, find_caller
from tokenmill.errors import UsageError

if TYPE_CHECKING:
    from tokenmill.loader import Loader

_TRAINER_ERROR = (
    "a Loader yields batches, and this trainer batches and shards its dataset itself;"
    " pass `loader.to_torch_dataset()` instead"
)
# Maps the module and function of a caller that would misuse a loader to the error message.
_ERRORS = {
    ("transformers.trainer", "_validate_args"): _TRAINER_ERROR,
    ("transformers.trainer", "_get_dataloader"): _TRAINER_ERROR,
    ("trl.trainer.sft_trainer", "__init__"): _TRAINER_ERROR,
    ("trl.trainer.sft_trainer", "evaluate"): _TRAINER_ERROR,
    ("accelerate.data_loader", "prepare_data_loader"): (
        "accelerate would shard this DataLoader a second time, and reset the loader's epoch;"
        " prepare `loader.dataloader()` instead"
    ),
    ("accelerate.data_loader", "skip_first_batches"): (
        "a loader resumes from its state, which `accelerator.load_state` restores, so"
        " `skip_first_batches` would skip twice; remove it, or call `loader.skip_steps(count)`"
    ),
}


def handle_type_check(loader: Loader) -> None:
    """Make `loader` an IterableDataset, and reject a caller that would misuse it."""
    if iterable_dataset := getattr(sys.modules.get("torch.utils.data"), "IterableDataset", None):
        iterable_dataset.register(type(loader))
    caller = find_caller()
    if message := _ERRORS.get((caller.module, caller.function)):
        raise UsageError(message)
    if (caller.module, caller.function) == ("accelerate.accelerator", "_prepare_one"):
        warnings.warn(
            "accelerate ignores a Loader, so it neither moves its batches nor saves its state;"
            " prepare `loader.dataloader()` instead",
            stacklevel=1,
        )
    if caller.package in ("torch", "torchdata"):
        _attach_to_dataloader(loader, caller)


def _attach_to_dataloader(loader: Loader, caller: Caller) -> None:
    dataloader = caller.get_local("self")
    if not hasattr(dataloader, "num_workers"):
        return
    # Until the constructor stores its sampler, these variables hold the user's arguments.
    if caller.function == "__init__" and not hasattr(dataloader, "sampler"):
        for name in ("sampler", "batch_sampler", "shuffle"):
            if caller.get_local(name) not in (None, False):
                raise UsageError(
                    "a Loader shuffles and shards its batches itself; remove the DataLoader's"
                    f" `{name}`, and leave the loader's `rank` and `world_size` at their defaults"
                )
    if dataloader.num_workers > 0 and not getattr(dataloader, "tracks_loader_state", False):
        loader._share_position()
