"""A torch DataLoader that keeps a `Loader`'s state exact, also under accelerate."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tokenmill import _core
from tokenmill._adapters.call_stack import find_caller
from tokenmill._distributed import Placement
from tokenmill._util.optional_imports import import_optional
from tokenmill.errors import UsageError

if TYPE_CHECKING:
    from tokenmill.loader import Batch, Loader

_torch = import_optional("torch", "torch", "dataloader")
_DataLoader: Any = _torch.utils.data.DataLoader

_FORWARDED_OPTIONS = (
    "num_workers",
    "collate_fn",
    "pin_memory",
    "pin_memory_device",
    "timeout",
    "worker_init_fn",
    "multiprocessing_context",
    "prefetch_factor",
    "persistent_workers",
)


class _KeySampler:
    """Yields `keys`, which are replaced before each loop."""

    keys: Iterable[Any] = ()

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys)


class _BatchReader:
    """A map-style dataset. A key is a finished batch, or a step with the state of its epoch.

    The state is None if it is that of this worker's previous key.
    """

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def __getitem__(self, key: Batch | tuple[str | None, int]) -> Batch:
        if isinstance(key, dict):
            return key
        state, step = key
        if state is not None:
            self._view = self._loader._native.open_epoch(state)
        return self._loader._convert_batch(self._view.build_batch(step))


class TrackingDataLoader(_DataLoader):  # type: ignore[misc]
    """Advances the loader's state as batches are consumed, however far the workers prefetch.

    Its dataset is iterable, so Lightning adds no DistributedSampler. The workers belong to an
    inner map-style DataLoader, through which this process assigns their steps.
    """

    tracks_loader_state = True
    # accelerate reads these three attributes of a prepared DataLoader.
    use_stateful_dataloader = True
    end_of_dataloader = False
    remainder = -1

    def __init__(self, dataset: Loader, **options: Any) -> None:
        if not options.get("in_order", True):
            raise UsageError("a loader's state needs its batches in order; set `in_order=True`")
        if (batch_size := options.pop("batch_size", None)) is not None:
            raise UsageError(f"pass `batch_size={batch_size}` to the Loader, not to `dataloader`")
        options.setdefault("collate_fn", dict)  # torch's default would convert arrays to tensors.
        super().__init__(dataset, batch_size=None, **options)
        self._inner_dataloader: Any = None
        self._device: Any = None
        self._is_transfer_non_blocking = False
        self._gradient_state: Any = None

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[Batch]:
        batches: Iterator[Batch] = self.dataset._start_loop(self._read_batches)
        return batches if self._gradient_state is None else self._run_under_accelerate(batches)

    def set_epoch(self, epoch: int) -> None:
        self.dataset.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        return dict(self.dataset.state_dict())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.dataset.load_state_dict(state)

    def _create_inner_dataloader(self) -> Any:
        # Each loop draws a seed. A draw from the global generator would give a resumed run other
        # dropout masks than an unbroken one.
        seed = (_torch.initial_seed() + self.dataset._placement.rank) % 2**63
        return _DataLoader(
            _BatchReader(self.dataset),
            batch_size=None,
            sampler=_KeySampler(),
            generator=self.generator or _torch.Generator().manual_seed(seed),
            **{name: getattr(self, name) for name in _FORWARDED_OPTIONS},
        )

    def _read_batches(self, view: _core.EpochView, first_step: int) -> Iterator[Batch]:
        if self._inner_dataloader is None or not self.persistent_workers:
            self._inner_dataloader = self._create_inner_dataloader()
        inner = self._inner_dataloader
        if self.num_workers == 0:
            inner.sampler.keys = self.dataset._read_batches(view, first_step)
        else:
            # Keys go to the workers in turn, so each worker's first key has the state.
            state = view.save_state(first_step)
            inner.sampler.keys = (
                (state if step - first_step < self.num_workers else None, step)
                for step in range(first_step, len(view))
            )
        batches: Iterator[Batch] = iter(inner)
        inner.sampler.keys = ()  # The iterator now owns them, and releases them with the loop.
        return batches

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Keep accelerate from rebuilding this DataLoader, and take over what its wrapper does."""
        caller = find_caller()
        if (caller.module, caller.function) == ("accelerate.accelerator", "prepare_data_loader"):
            self._attach_accelerator(caller.get_local("self"), caller.get_local("device_placement"))
        return True

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, value: bool) -> None:
        pass

    def _attach_accelerator(self, accelerator: Any, device_placement: bool | None) -> None:
        # Processes that split one model, as in tensor parallelism, read the same batches.
        group_size = getattr(accelerator.parallelism_config, "non_data_parallel_size", 1)
        placement = Placement(
            accelerator.process_index // group_size, accelerator.num_processes // group_size
        )
        if accelerator.split_batches and placement.world_size > 1:
            raise UsageError("a loader's `batch_size` is per process; set `split_batches=False`")
        self.dataset._adopt_placement(placement)
        if device_placement is None:
            device_placement = accelerator.device_placement
        self._device = accelerator.device if device_placement else None
        self._is_transfer_non_blocking = accelerator.non_blocking
        self._gradient_state = accelerator.gradient_state

    def _run_under_accelerate(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        send_to_device = import_optional("accelerate.utils", "torch", "accelerate").send_to_device
        epoch, self.end_of_dataloader = self.dataset.epoch, False
        self._gradient_state._add_dataloader(self)
        try:
            for batch in batches:
                # `accelerator.accumulate` synchronizes the gradients after an epoch's last batch.
                self.end_of_dataloader = self.dataset.epoch != epoch
                if self._device is not None:
                    batch = send_to_device(batch, self._device, self._is_transfer_non_blocking)
                yield batch
        finally:
            self._gradient_state._remove_dataloader(self)
