"""Coordinates the worker processes of a DataLoader that the user built around a `Loader`.

Each worker has a copy of the loader, and the main process sees neither the start of a loop nor its
batches. The copies therefore share a record in an anonymous file. Each loop takes the next epoch
from that record when it starts, so the result does not depend on how far the workers prefetched.

This module does not import torch.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import sys
import weakref
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

from tokenmill import _core
from tokenmill.errors import UsageError

if TYPE_CHECKING:
    from tokenmill.loader import Batch, Loader

#: The first loop since the position was set, the loop after the last finished one, or a new loop.
LoopChoice = Literal["first", "current", "next"]


def get_worker_info() -> Any:
    """Return torch's description of this DataLoader worker, or None in any other process."""
    torch_data = sys.modules.get("torch.utils.data")
    return torch_data and torch_data.get_worker_info()


def _create_anonymous_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("tokenmill-loader")
    import tempfile  # A Python that was built against an old glibc lacks `memfd_create`.

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _open_loop_view(native: _core.Loader, state: str, loop_index: int) -> _core.EpochView:
    view = native.open_epoch(state)
    return view.open_epoch(view.epoch + loop_index) if loop_index else view


class SharedPosition:
    """A loader's position, shared between the process that owns the loader and its workers.

    The record has the `state` that the owner last set, the counts of the loops that workers have
    `started` and `finished` since, and the `pending` loops, which some worker has yet to join.
    """

    def __init__(self, descriptor: int, owner_pid: int) -> None:
        self.owner_pid = owner_pid
        self._descriptor = descriptor
        self._cached_view: tuple[tuple[str, int], _core.EpochView] | None = None
        weakref.finalize(self, os.close, descriptor)

    @classmethod
    def from_state(cls, state: str) -> SharedPosition:
        shared = cls(_create_anonymous_file(), os.getpid())
        shared.set_state(state)
        return shared

    def __reduce__(self) -> tuple[Any, ...]:
        from multiprocessing import context, reduction

        # Only a process that is being spawned shares the record. Any other copy is independent.
        is_spawning = context.get_spawning_popen() is not None
        handle = reduction.DupFd(self._descriptor) if is_spawning else None
        return _restore_shared_position, (handle, self.owner_pid)

    @contextlib.contextmanager
    def _edit_record(self) -> Iterator[dict[str, Any]]:
        fcntl.lockf(self._descriptor, fcntl.LOCK_EX)
        try:
            old_text = os.pread(self._descriptor, os.fstat(self._descriptor).st_size, 0)
            record = json.loads(old_text) if old_text else {"pending": {}}
            yield record
            # Trailing spaces overwrite the rest of a longer record in the same system call.
            new_text = json.dumps(record).encode().ljust(len(old_text))
            if new_text != old_text:
                os.pwrite(self._descriptor, new_text, 0)
        finally:
            fcntl.lockf(self._descriptor, fcntl.LOCK_UN)

    def set_state(self, state: str) -> None:
        """Make the next loop start at `state`."""
        with self._edit_record() as record:
            record.update(state=state, started=0, finished=0)

    def open_view(self, native: _core.Loader, choice: LoopChoice) -> _core.EpochView | None:
        """Return the epoch of a loop, or None if no loop has started since `set_state`."""
        with self._edit_record() as record:
            loop_indices = {"first": 0, "current": record["finished"], "next": record["started"]}
        if not record["started"]:
            return None
        key = record["state"], loop_indices[choice]
        if self._cached_view is None or self._cached_view[0] != key:
            self._cached_view = key, _open_loop_view(native, *key)
        return self._cached_view[1]

    def join_loop(self, key: str, worker: Any, resumed_state: str | None) -> tuple[str, int]:
        """Return the state and loop index of the loop `key`. The first worker to join starts it."""
        with self._edit_record() as record:
            loop = record["pending"].get(key)
            if loop is None or worker.id in loop["workers"]:
                if resumed_state is not None:
                    record.update(state=resumed_state, started=0, finished=0)
                loop = {"state": record["state"], "index": record["started"], "workers": []}
                record["pending"][key] = loop
                record["started"] += 1
            loop["workers"].append(worker.id)
            if len(loop["workers"]) == worker.num_workers:
                del record["pending"][key]
        return loop["state"], loop["index"]

    def finish_loop(self, loop_index: int) -> None:
        with self._edit_record() as record:
            if record["started"] == loop_index + 1:
                record["finished"] = loop_index + 1


def _restore_shared_position(handle: Any, owner_pid: int) -> SharedPosition | None:
    return None if handle is None else SharedPosition(handle.detach(), owner_pid)


class WorkerShard:
    """One worker's steps: every `num_workers`-th, in the order in which a DataLoader polls."""

    def __init__(self, loader: Loader, shared: SharedPosition) -> None:
        self._loader = loader
        self._shared = shared
        self._worker = get_worker_info()
        self._loop_count = 0
        self._state: dict[str, Any] = {}
        self._resumed_state: Mapping[str, Any] = {}

    def state_dict(self) -> dict[str, Any]:
        """Return this worker's position, which torchdata's StatefulDataLoader saves."""
        return dict(self._state)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._resumed_state = state

    def start_loop(self) -> Iterator[Batch]:
        worker, resumed, self._resumed_state = self._worker, self._resumed_state, {}
        # The workers of one loop have consecutive seeds. Persistent workers keep theirs.
        key = f"{worker.seed - worker.id} {worker.num_workers} {self._loop_count}"
        self._loop_count += 1
        state, loop_index = self._shared.join_loop(key, worker, resumed.get("loop_start"))
        view = _open_loop_view(self._loader._native, state, loop_index)
        options = json.loads(self._loader._options) | {"rank": None, "step_count": len(view)}
        self._state = {
            "loop_start": view.save_state(view.start_step),
            "options": json.dumps(options, sort_keys=True),
            "worker_step": resumed.get("worker_step", view.start_step + worker.id),
        }
        if resumed and resumed["options"] != self._state["options"]:
            raise UsageError(
                f"the workers' state was saved with {resumed['options']}, and the loader has"
                f" {self._state['options']}; to resume under other options, use"
                " `loader.dataloader()` and its state"
            )
        return self._read_batches(view, loop_index)

    def _read_batches(self, view: _core.EpochView, loop_index: int) -> Iterator[Batch]:
        stride = self._worker.num_workers
        for step in range(self._state["worker_step"], len(view), stride):
            batch = self._loader._convert_batch(view.build_batch(step))
            self._state["worker_step"] = step + stride
            if step == len(view) - 1:
                self._shared.finish_loop(loop_index)
            yield batch
        if self._state["worker_step"] - stride == len(view) - 1:
            self._shared.finish_loop(loop_index)  # The loop may have resumed after its last step.
