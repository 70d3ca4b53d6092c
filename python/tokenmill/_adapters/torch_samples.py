"""A loader's samples as a torch dataset, for a trainer that batches and shards them."""

from __future__ import annotations

import operator
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tokenmill import _core
from tokenmill._adapters import lightning_loops, transformers_trainer
from tokenmill._adapters.call_stack import find_caller, iterate_callers
from tokenmill._util.optional_imports import import_optional
from tokenmill.errors import UsageError

if TYPE_CHECKING:
    from tokenmill.loader import Loader

_torch = import_optional("torch", "torch", "to_torch_dataset")
_IterableDataset: Any = _torch.utils.data.IterableDataset

# These keys describe a whole batch, so a collator must compute them.
_BATCH_KEYS = ("cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k", "use_cache")


class SampleDataset(_IterableDataset):  # type: ignore[misc]
    """The samples of all ranks in plan order, from the loader's position at creation."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._state = loader._save_state()
        self._views: dict[int, _core.EpochView] = {}
        self._sample_counts: dict[int, int] = {}
        self._is_for_trl = False
        # The first epoch, the offset in it, and the sample count of a loop. Shared memory lets
        # `set_epoch` reach persistent workers.
        self._window = _torch.tensor([0, 0, self._count_samples(0)]).share_memory_()
        self.column_names = list(next(self._read_samples()))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Configure a trainer that inspects this dataset, which is its only call before use."""
        caller = find_caller()
        if (caller.module, caller.function) == ("trl.trainer.sft_trainer", "__init__"):
            transformers_trainer.configure_sft(caller.get_local("args"), self.column_names)
            # SFTTrainer accepts only the classes of `datasets`.
            return sys.modules["datasets"].IterableDataset  # type: ignore[no-any-return]
        if caller.module == "transformers.trainer":
            from tokenmill._adapters.trainer_checkpoints import track_checkpoints

            trainer = caller.get_local("self")
            transformers_trainer.configure_trainer(trainer, self.column_names)
            track_checkpoints(trainer, self)
            # A dataset may also arrive through `evaluate`, or be reused by another trainer.
            self._is_for_trl = transformers_trainer.is_sft_trainer(trainer)
        return type(self)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_views": {}}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        self._window.share_memory_()

    def _get_view(self, epoch: int) -> _core.EpochView:
        if epoch not in self._views:
            first = self._views.get(0) or self._loader._native.open_epoch(self._state)
            self._views = {0: first}
            if epoch:
                self._views[epoch] = first.open_epoch(first.epoch + epoch)
        return self._views[epoch]

    def _get_positions(self, epoch: int) -> range:
        view = self._get_view(epoch)
        return range(*view.get_sample_range(view.start_step))

    def _count_samples(self, epoch: int) -> int:
        if epoch not in self._sample_counts:
            self._sample_counts[epoch] = len(self._get_positions(epoch))
        return self._sample_counts[epoch]

    def _locate_sample(self, sample_index: int) -> tuple[int, int]:
        """Return the epoch of the sample at `sample_index` of all epochs, and its offset there."""
        epoch = 0
        while sample_index >= self._count_samples(epoch):
            sample_index -= self._count_samples(epoch)
            epoch += 1
        return epoch, sample_index

    def _save_state_after(self, sample_count: int) -> str:
        epoch, offset = self._locate_sample(sample_count)
        return self._get_view(epoch).save_sample_state(self._get_positions(epoch)[offset])

    def set_epoch(self, epoch: int) -> None:
        """Select an epoch. Epoch 0 is the rest of the loader's epoch at this dataset's creation."""
        if (epoch := operator.index(epoch)) < 0:
            raise UsageError(f"epoch must be at least 0, got {epoch}")
        if not any(caller.module == "transformers.trainer" for caller in iterate_callers()):
            self._window.copy_(_torch.tensor([epoch, 0, self._count_samples(epoch)]))
            return
        # Trainer truncates each epoch to the length of the first, and resumes by dividing by that
        # length. It gets consecutive ranges of that length, so that no sample is lost.
        first_epoch, offset = self._locate_sample(epoch * self._count_samples(0))
        self._window.copy_(_torch.tensor([first_epoch, offset, self._count_samples(0)]))

    def __len__(self) -> int:
        if lightning_loops.find_calling_loop() is not None:
            raise UsageError(
                "Lightning neither shards `to_torch_dataset()` nor advances its epoch; pass the"
                " loader itself, or `loader.dataloader()`"
            )
        return int(self._window[2])

    def __iter__(self) -> Iterator[dict[str, Any]]:
        # A DataLoader batches within each worker, so only a single reader keeps the plan's order.
        worker = _torch.utils.data.get_worker_info()
        return self._read_samples() if worker is None or worker.id == 0 else iter(())

    def _read_samples(self) -> Iterator[dict[str, Any]]:
        epoch, offset, remaining_count = self._window.tolist()
        while remaining_count:
            view = self._get_view(epoch)
            positions = self._get_positions(epoch)[offset : offset + remaining_count]
            for position in positions:
                yield self._convert_sample(view.build_sample(position))
            epoch, offset, remaining_count = epoch + 1, 0, remaining_count - len(positions)

    def _convert_sample(self, batch: dict[str, Any]) -> dict[str, Any]:
        rows = {key: value for key, value in batch.items() if key not in _BATCH_KEYS}
        if self._is_for_trl:
            return transformers_trainer.convert_to_sft_sample(rows)
        return {
            key: (_torch.from_numpy(value) if hasattr(value, "dtype") else value)[0]
            for key, value in rows.items()
        }
