"""Fits a `Loader` into Lightning's loops, which call only its `len`, `iter` and state methods.

This module does not import Lightning.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from tokenmill._adapters.call_stack import find_caller, iterate_callers
from tokenmill._distributed import Placement
from tokenmill.errors import UsageError

if TYPE_CHECKING:
    from tokenmill.loader import Loader

_PACKAGES = ("lightning", "pytorch_lightning", "lightning_fabric")
_LOOP_MODULES = (".loops.fit_loop", ".loops.evaluation_loop", ".loops.prediction_loop")


def find_calling_loop() -> Any:
    """Return the Lightning loop that is calling, directly or through a DataLoader, or None."""
    if not any(package in sys.modules for package in _PACKAGES):
        return None
    if find_caller("torch", "torchdata").package not in _PACKAGES:
        return None
    for caller in iterate_callers():
        if caller.package in _PACKAGES and caller.module.endswith(_LOOP_MODULES):
            return caller.get_local("self")
    return None


def prepare_iteration(loader: Loader) -> bool:
    """Shard `loader` if Lightning is calling, and return whether the call is for evaluation."""
    if (loop := find_calling_loop()) is None:
        return False
    _shard_loader(loader, loop.trainer)
    return loop is not loop.trainer.fit_loop


def prepare_length_query(loader: Loader) -> None:
    """If Lightning is calling, shard and restore `loader`, and update the length of the epoch."""
    if (loop := find_calling_loop()) is None:
        return
    _shard_loader(loader, loop.trainer)
    if loop is loop.trainer.fit_loop and loop._combined_loader is not None:
        _reject_stateless_resume(loader, loop)
        _restore_position(loader, loop)
        _update_epoch_length(len(loader._get_view()), loop)


def _shard_loader(loader: Loader, trainer: Any) -> None:
    """Do the work of the DistributedSampler that Lightning gives to a map-style dataset."""
    options = trainer.distributed_sampler_kwargs
    if options and trainer._accelerator_connector.use_distributed_sampler:
        loader._adopt_placement(Placement(options["rank"], options["num_replicas"]))


def _reject_stateless_resume(loader: Loader, fit_loop: Any) -> None:
    """Reject resuming inside an epoch through a stock DataLoader, which has saved no position."""
    progress = fit_loop.epoch_loop.batch_progress
    if not loader._is_unused() or progress.current.processed == 0 or progress.is_last_batch:
        return
    for source in fit_loop._combined_loader.flattened:
        if getattr(source, "dataset", None) is loader and not hasattr(source, "state_dict"):
            raise UsageError(
                "the checkpoint is inside an epoch, and a stock DataLoader saves no position; give"
                " Lightning the loader itself, or `loader.dataloader()`. For this checkpoint, call"
                f" `loader.set_epoch({fit_loop.epoch_progress.current.processed})` and"
                f" `loader.skip_steps({progress.current.processed})` first"
            )


def _restore_position(loader: Loader, fit_loop: Any) -> None:
    """Move `loader` to the trainer's position, before Lightning reads its length.

    Lightning itself loads a state only afterwards, and not at all after an epoch's end.
    """
    states, progress = fit_loop._combined_loader_states_to_load, fit_loop.epoch_loop.batch_progress
    if not states and not loader._is_unused():
        return
    fit_loop._combined_loader_states_to_load = []
    sources = fit_loop._combined_loader.flattened
    # The state of a StatefulDataLoader's workers after the last batch would give an empty epoch.
    if progress.is_last_batch and len(sources) == 1 and loader._get_own_shared_position():
        states = []
    if states:
        for source in sources:
            if isinstance(dataset := getattr(source, "dataset", source), type(loader)):
                _shard_loader(dataset, fit_loop.trainer)
        fit_loop._combined_loader._load_state_dicts(states)
        for source in sources:
            if getattr(source, "dataset", None) is loader and hasattr(source, "next_iter_state"):
                source.state_dict()  # A StatefulDataLoader defers loading until this call.
    else:
        # A hook may also create a new loader for each epoch.
        epochs = fit_loop.epoch_progress.current
        loader.set_epoch(epochs.started if progress.is_last_batch else epochs.processed)
    if progress.is_last_batch:
        # Lightning compares the saved epoch's step count with the length of the next epoch.
        progress.current.increment_by(max(0, len(loader._get_view()) - progress.current.ready))


def _update_epoch_length(step_count: int, fit_loop: Any) -> None:
    """Replace the length that Lightning read once, since packing can vary it between epochs."""
    trainer, limits = fit_loop.trainer, fit_loop._combined_loader.limits
    is_unlimited = (
        isinstance(trainer.limit_train_batches, float) and trainer.limit_train_batches == 1
    )
    if not is_unlimited or limits is None or len(limits) != 1 or limits[0] == step_count:
        return
    limits[0] = fit_loop.max_batches = step_count
    if isinstance(trainer.val_check_interval, float):
        trainer.val_check_batch = max(1, int(step_count * trainer.val_check_interval))
