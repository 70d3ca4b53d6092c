"""Batches for a training loop."""

from __future__ import annotations

import functools
import json
import operator
import os
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, SupportsIndex

from tokenmill import _core, transforms
from tokenmill._adapters import lightning_loops, torch_consumers
from tokenmill._adapters.torch_workers import (
    LoopChoice,
    SharedPosition,
    WorkerShard,
    get_worker_info,
)
from tokenmill._distributed import Placement, check_default_placement, resolve_placement
from tokenmill._util.json_conversion import encode_keywords, to_json_compatible
from tokenmill._util.optional_imports import import_optional
from tokenmill.dataset import Dataset
from tokenmill.errors import UsageError

if TYPE_CHECKING:
    from tokenmill.specs import SpecDict

Source = Dataset | str | os.PathLike[str]
Batch = dict[str, Any]
#: Returns the batches of an epoch from a step on.
_BatchSource = Callable[[_core.EpochView, int], Iterator[Batch]]


class SegmentOrigin(NamedTuple):
    """A range of ids in a batch: `start:stop` of a dataset's `row`, read from `file` at `line`."""

    source: str
    row: int
    start: int
    stop: int
    file: str
    line: int


class _Position(NamedTuple):
    """An epoch, and the index of the next step in it."""

    view: _core.EpochView
    step: int


def _open_datasets(
    data: Source | Sequence[Source] | Mapping[str, Source],
) -> tuple[list[Dataset], list[str] | None]:
    """Return the datasets of `data`, and their names if it is a mapping."""
    if isinstance(data, Set):
        raise UsageError("pass the datasets as a list or a dict, so that every rank has one order")
    if isinstance(data, Dataset | str | os.PathLike):
        data = [data]
    sources = data.values() if isinstance(data, Mapping) else data
    datasets = [source if isinstance(source, Dataset) else Dataset(source) for source in sources]
    return datasets, list(data) if isinstance(data, Mapping) else None


class Loader:
    """Packs, shuffles and mixes datasets into batches.

    Iterating yields the rest of the current epoch, and then moves to the next. `data` is a dataset
    or its path, a list of them, or a dict that names them.
    """

    # These are set only under a DataLoader with workers that the user built around the loader.
    _shared_position: SharedPosition | None = None
    _worker_shard: WorkerShard | None = None

    def __init__(
        self,
        data: Source | Sequence[Source] | Mapping[str, Source],
        length: int | None = None,
        batch_size: int | None = None,
        packing: Literal["auto", "concat", "best_fit", "pad", "bucket"] | None = None,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        *,
        framework: Literal["np", "torch"] = "np",
        expect: Any = None,
        **options: Any,
    ) -> None:
        placement = self._placement = resolve_placement(rank, world_size)
        self._creator_pid = os.getpid()
        # A defaulted rank and world size are checked later against torch's process group.
        self._default_placement = placement if rank is None and world_size is None else None
        self.datasets, self._names = _open_datasets(data)
        self._framework = framework
        self._options = encode_keywords(
            length=length,
            batch_size=batch_size,
            packing=packing,
            seed=seed,
            rank=placement.rank,
            world_size=placement.world_size,
            framework=framework,
            **options,
        )
        for dataset in self.datasets:
            dataset._verify_once()
        self._open(None)
        self._native.warn_about_dropped_conversations()
        if expect is not None:
            self._check_spec(expect)

    def _open(self, saved_state: str | None) -> None:
        datasets = [dataset._data for dataset in self.datasets]
        self._native = _core.Loader(datasets, self._names, self._options)
        self._load_state(saved_state)

    def _load_state(self, saved_state: str | None) -> None:
        self._seek(self._native.open_epoch(saved_state))
        self._loaded_state, self._has_moved = saved_state, False

    def _seek(self, view: _core.EpochView, step: int | None = None) -> None:
        self._position = _Position(view, view.start_step if step is None else step)
        self._has_moved = True
        if shared := self._get_own_shared_position():
            shared.set_state(view.save_state(self._position.step))

    def _is_unused(self) -> bool:
        """Return whether the loader has neither moved nor been given a state."""
        is_at_start = not self._has_moved and self._loaded_state is None
        return is_at_start and self._get_position("first") is self._position

    def _adopt_placement(self, placement: Placement) -> None:
        """Shard as a trainer asks, unless the user chose a `world_size` above 1."""
        if self._default_placement is None and self._placement.world_size > 1:
            return
        self._default_placement = None
        if placement != self._placement:
            saved_state = self._save_state() if self._has_moved else self._loaded_state
            self._placement = placement
            self._options = json.dumps(json.loads(self._options) | placement._asdict())
            self._open(saved_state)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # `isinstance` reads this property. It makes the loader an IterableDataset of torch,
        # whichever was imported first.
        torch_consumers.handle_type_check(self)
        return type(self)

    def _share_position(self) -> None:
        if self._get_own_shared_position() is None:
            view, step = self._position
            self._shared_position = SharedPosition.from_state(view.save_state(step))

    def _get_own_shared_position(self) -> SharedPosition | None:
        shared = self._shared_position
        return shared if shared and shared.owner_pid == os.getpid() else None

    def _get_worker_shard(self) -> WorkerShard | None:
        """Return this process's shard, if the loader is the dataset of this DataLoader worker."""
        if self._worker_shard is None and self._shared_position is not None:
            worker = get_worker_info()
            if worker is not None and worker.dataset is self:
                self._worker_shard = WorkerShard(self, self._shared_position)
        return self._worker_shard

    def _get_position(self, choice: LoopChoice = "current") -> _Position:
        """Return the position or, if workers have read from it, the start of one of their loops."""
        shared = self._get_own_shared_position()
        view = shared.open_view(self._native, choice) if shared else None
        return self._position if view is None else _Position(view, view.start_step)

    def _get_exact_position(self) -> _Position:
        if self._get_position() is not self._position:
            raise UsageError(
                "the loader's position is unknown, since the workers of a DataLoader have read"
                " ahead of the loop; use `loader.dataloader(num_workers=...)`, or the state of a"
                " StatefulDataLoader, or call `loader.set_epoch` first"
            )
        return self._position

    def _save_state(self) -> str:
        view, step = self._get_exact_position()
        return view.save_state(step)

    def _check_spec(self, expect: Any) -> None:
        from tokenmill.specs import as_spec

        if mismatches := as_spec(expect).mismatches_with(self.spec):
            mismatches[0].args = (
                "the loader's batches do not fit: " + "; ".join(map(str, mismatches)),
            )
            raise mismatches[0]

    @functools.cached_property
    def spec(self) -> SpecDict:
        """The spec that every batch matches."""
        from tokenmill.specs import Spec

        spec: SpecDict = Spec.from_json(self._native.get_spec_json())
        return spec

    def _get_view(self) -> _core.EpochView:
        if self._default_placement is not None:
            check_default_placement(self._default_placement)
        return self._get_position().view

    def _convert_batch(self, batch: Batch) -> Batch:
        if self._framework == "np":
            return batch
        convert = import_optional("torch", "torch", 'framework="torch"').from_numpy
        return {
            key: convert(value) if hasattr(value, "dtype") else value
            for key, value in batch.items()
        }

    @property
    def epoch(self) -> int:
        """The epoch that the next batch belongs to."""
        return self._get_position().view.epoch

    @property
    def step(self) -> int:
        """The index of the next batch in its epoch."""
        return self._get_exact_position().step

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of an epoch, unless the loader is in it already."""
        if not 0 <= operator.index(epoch) < 2**63:
            raise UsageError(f"epoch must be at least 0 and less than 2**63, got {epoch}")
        position = self._get_position("first")
        if epoch != position.view.epoch:
            self._seek(position.view.open_epoch(operator.index(epoch)))
        elif position is not self._position:
            self._seek(*position)

    def rewind(self) -> None:
        """Go back to the start of this epoch, or to the step at which its plan was changed."""
        self._seek(self._get_position().view.rewind())

    def skip_steps(self, count: int) -> None:
        """Move past the next `count` steps without reading them, into later epochs if need be."""
        if (remaining_count := operator.index(count)) < 0:
            raise UsageError(f"count must be at least 0, got {count}")
        view, step = self._get_position("next")
        while step + remaining_count >= len(view):
            remaining_count -= len(view) - step
            view, step = view.open_epoch(view.epoch + 1), 0
        self._seek(view, step + remaining_count)

    def __len__(self) -> int:
        """Return the number of steps in this epoch, counted from its start."""
        lightning_loops.prepare_length_query(self)
        return len(self._get_view())

    def _resolve_step(self, step: SupportsIndex) -> int:
        step_index, step_count = operator.index(step), len(self._get_view())
        if not -step_count <= step_index < step_count:
            raise IndexError(f"no step {step_index} in an epoch of {step_count} steps")
        return step_index % step_count

    def __getitem__(self, step: SupportsIndex) -> Batch:
        """Build the batch of a step of this epoch, without changing the loader's state."""
        return self._convert_batch(self._get_view().build_batch(self._resolve_step(step)))

    def get_origins(self, step: SupportsIndex) -> list[list[SegmentOrigin]]:
        """Return, for each row of `loader[step]`, the document ranges that it contains."""
        rows = self._get_view().get_origins(self._resolve_step(step))
        return [[SegmentOrigin(*segment) for segment in row] for row in rows]

    def _read_batches(self, view: _core.EpochView, first_step: int) -> Iterator[Batch]:
        fields = self.datasets[0].manifest["fields"].values()
        # Python transforms run without prefetching: a prefetch thread that waits for the GIL
        # could not be joined by a thread that holds the GIL.
        if any(
            transforms.registered_names.intersection(field.get("transforms", ()))
            for field in fields
        ):
            batches: Iterator[Batch] = map(view.build_batch, range(first_step, len(view)))
        else:
            batches = iter(_core.Prefetcher(view, first_step).next, None)
        return map(self._convert_batch, batches)

    def __iter__(self) -> Iterator[Batch]:
        if shard := self._get_worker_shard():
            self._get_view()  # This checks the placement.
            return shard.start_loop()
        worker = get_worker_info()
        if worker is not None and worker.num_workers > 1 and self._creator_pid != os.getpid():
            raise UsageError(
                f"each of the {worker.num_workers} workers would read every batch, since another"
                " dataset wraps the loader; use `loader.dataloader(collate_fn=...)`, or read"
                " `loader[step]`"
            )
        return self._start_loop(self._read_batches)

    def _start_loop(self, read_batches: _BatchSource) -> Iterator[Batch]:
        if lightning_loops.prepare_iteration(self):
            # An evaluation reads the whole epoch, also after a sanity check has read a part of it.
            view = self._get_view().rewind()
            return read_batches(view, view.start_step)
        return self._track_state(read_batches)

    def _track_state(self, read_batches: _BatchSource) -> Iterator[Batch]:
        """Yield the rest of the epoch, and advance the state past each batch before its yield."""
        if (position := self._get_position("next")) is not self._position:
            self._seek(*position)
        view, step = self._get_view(), self.step
        step_count, batches = len(view), read_batches(view, step)
        while step < step_count:
            batch, step = next(batches), step + 1
            if step == step_count:
                self._seek(view.open_epoch(view.epoch + 1))
                yield batch
                return
            self._seek(view, step)
            position = self._position
            yield batch
            if self._position is position:
                continue
            if self._position.view.epoch > view.epoch:
                return  # `skip_steps` or `set_epoch` ended this epoch.
            if self._position.view is not view:
                raise UsageError("during a loop, the loader was rewound or given another state")
            step = self.step
            batches = read_batches(view, step)

    def dataloader(self, **options: Any) -> Any:
        """Return a torch DataLoader with these options, which advances this loader's state."""
        from tokenmill._adapters.torch_dataloader import TrackingDataLoader

        return TrackingDataLoader(self, **options)

    def to_torch_dataset(self) -> Any:
        """Return the samples of all ranks in plan order, for a trainer that batches and shards.

        The result is a torch IterableDataset that starts at the loader's position, and never moves
        it. The dataset's `set_epoch` counts epochs from that position.
        """
        from tokenmill._adapters.torch_samples import SampleDataset

        return SampleDataset(self)

    def report(self) -> dict[str, Any]:
        """Return what this epoch delivers, pads and omits, summed over all ranks."""
        return dict(json.loads(self._get_view().get_report_json()))

    def state_dict(self) -> dict[str, Any]:
        """Return the position after the last batch. It is the same on every rank."""
        if shard := self._get_worker_shard():
            return shard.state_dict()
        return dict(json.loads(self._get_view().save_state(self.step)))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resume from `state`, which may have been saved under another plan or world size."""
        if shard := self._get_worker_shard():
            shard.load_state_dict(state)
        else:
            self._load_state(json.dumps(state, default=to_json_compatible))

    def __getstate__(self) -> dict[str, Any]:
        names = "datasets", "_names", "_options", "_framework", "_placement", "_default_placement"
        process_names = "_creator_pid", "_shared_position"
        attributes = {name: getattr(self, name) for name in names + process_names}
        # The saved state is rejected on load if the datasets have been replaced.
        view, step = self._get_position()
        return attributes | {"saved_state": view.save_state(step), "is_unused": self._is_unused()}

    def __setstate__(self, attributes: dict[str, Any] | tuple[Any, ...]) -> None:
        if isinstance(attributes, tuple):
            # A checkpoint of the first release, with a state and the steps taken after it.
            datasets, options, framework, saved_state, step_count = attributes
            vars(self).update(vars(Loader(datasets, framework=framework, **json.loads(options))))
            self._load_state(saved_state)
            self.skip_steps(step_count)
            return
        saved_state, is_unused = attributes.pop("saved_state"), attributes.pop("is_unused")
        shared = attributes.pop("_shared_position")
        vars(self).update(attributes)
        self._open(saved_state)
        if is_unused:
            self._loaded_state = None
        # A copy in the same process is independent of the original.
        if shared is not None and shared.owner_pid != os.getpid():
            self._shared_position = shared


Loader.__doc__ = f"{Loader.__doc__}\n{_core.describe_loader_options()}"
