"""Runs a job's work units as Ray tasks. Ray schedules and retries the tasks."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import math
import os
import socket
import tempfile
import uuid
from typing import TYPE_CHECKING, Any, NamedTuple

from tokenmill import _core, hub
from tokenmill._adapters.sources import Host
from tokenmill._run import create_run_options
from tokenmill._util.optional_imports import import_optional
from tokenmill.errors import Error, UsageError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_MAX_RETRIES = 5
_STOP_TIMEOUT_SECONDS = 30
_STOPPED_MESSAGE = "the job was stopped"
_MERGE_FAN_IN = 8
_QUIET_OPTIONS = {"log_to_driver": False, "logging_level": logging.ERROR}

# Partial counts are the serialized statistics of a fit pass, such as word counts, for some units.
_CountsOrError = bytes | Exception


class _WorkerPayload(NamedTuple):
    """The inputs that a worker loads once for each job."""

    job_spec: bytes
    working_directory: str
    threads: int
    # For each tokenizer name in the recipe: its files, starting with the one to load.
    tokenizers: dict[str, dict[str, bytes]]


def _load_worker(payload: _WorkerPayload) -> _core.Worker:
    with contextlib.ExitStack() as stack:

        def locate(tokenizer: str) -> str:
            if tokenizer not in payload.tokenizers:
                return tokenizer
            directory = stack.enter_context(tempfile.TemporaryDirectory())
            for name, content in payload.tokenizers[tokenizer].items():
                os.makedirs(os.path.dirname(path := os.path.join(directory, name)), exist_ok=True)
                with open(path, "wb") as file:
                    file.write(content)
            return os.path.join(directory, next(iter(payload.tokenizers[tokenizer])))

        # A field's other files, such as vocabularies, may be relative to the driver's directory.
        if os.path.isdir(payload.working_directory):
            stack.callback(os.chdir, os.getcwd())
            os.chdir(payload.working_directory)
        return _core.Worker(
            payload.job_spec, create_run_options(Host(), payload.threads, locate=locate)
        )


class _CancellationActor:
    """Stops a job's tasks.

    This replaces `ray.cancel`, which can abort the driver if the cancelled task has just finished.
    """

    def __init__(self) -> None:
        self._admitted: set[int] = set()
        self._cancelled = asyncio.Event()

    async def admit(self, task_index: int) -> bool:
        """Record that the task is starting, and return False if the job has been cancelled."""
        self._admitted.add(task_index)
        return not self._cancelled.is_set()

    async def wait_until_cancelled(self) -> None:
        await self._cancelled.wait()

    async def cancel(self) -> set[int]:
        """Reject further tasks, and return the indices of the tasks that may be running."""
        self._cancelled.set()
        return self._admitted


class _Job(NamedTuple):
    name: str
    cancellation_actor: Any
    # Ray object references: `cancellation` resolves when the job is cancelled, and `payload`
    # resolves to a _WorkerPayload.
    cancellation: Any
    payload: Any


# For the last job that this process ran: its worker, and the future of its cancellation.
_worker_cache: dict[str, tuple[_core.Worker, Any]] = {}


def _run_task(
    job: _Job, task_index: int, begin: int, end: int
) -> tuple[Exception | None, _CountsOrError]:
    """Run units [`begin`, `end`). Return the error or None, and the partial counts.

    The driver fetches only the error. The partial counts stay on the node until they are merged.
    """
    worker, cancellation = _worker_cache.pop(job.name, None) or (None, job.cancellation.future())
    _worker_cache.clear()

    def poll(*_: object) -> None:
        if cancellation.done():
            raise cancellation.exception() or Error(_STOPPED_MESSAGE)

    try:
        # Wait on a future: during `ray.get`, Ray would reassign this task's cores to another task.
        if not job.cancellation_actor.admit.remote(task_index).future().result():
            raise Error(_STOPPED_MESSAGE)
        worker = worker or _load_worker(job.payload.future().result())
        poll()
        partial_counts = worker.run(begin, end, poll)
    except (Error, OSError) as error:
        # Return the error: Ray prints a raised one for each result that the driver does not read.
        return error, error
    _worker_cache[job.name] = worker, cancellation
    return None, partial_counts


def _merge_counts(*results: _CountsOrError) -> _CountsOrError:
    """Merge `results`, or return the first error among them.

    A task that has succeeded can still fail, when Ray reruns it to rebuild a result that was lost
    with its node.
    """
    partial_counts = [result for result in results if isinstance(result, bytes)]
    errors = [result for result in results if isinstance(result, Exception)]
    return errors[0] if errors else _core.merge_partial_counts(partial_counts)


class Cluster:
    """Runs tasks on Ray. `threads` is the number of cores per task, or 0 for the default."""

    def __init__(self, ray: Any, threads: int) -> None:
        # The default is two threads, unless a node has an odd number of cores. The two share a
        # tokenizer, and one computes while the other waits for I/O.
        cores_per_node = [
            int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]
        ]
        threads = threads or math.gcd(2 if any(cores_per_node) else 1, *cores_per_node)
        if 0 < max(cores_per_node, default=0) < threads:
            raise UsageError(
                f"no Ray node has the {threads} CPUs that a task requires;"
                f" set `threads` to {max(cores_per_node)} or fewer"
            )
        self._ray, self._threads = ray, threads
        self._tokenizers: dict[str, dict[str, bytes]] = {}
        self._work_task = ray.remote(num_cpus=threads, num_returns=2, max_retries=_MAX_RETRIES)(
            _run_task
        )
        self._merge_task = ray.remote(max_retries=_MAX_RETRIES)(_merge_counts)
        # A restarted actor loses its state, but tasks also hold the cancellation future.
        self._actor_class = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(
            _CancellationActor
        )

    def locate(self, tokenizer: str) -> str:
        """Resolve `tokenizer`, and copy its files for workers, which need no shared disk or Hub."""
        path = hub.locate(tokenizer)
        if files := hub.read_model_files(path):
            self._tokenizers[tokenizer] = files
        return path

    def run(
        self,
        job_spec: bytes,
        tasks: list[tuple[int, int]],
        returns_counts: bool,
        poll: Callable[[int], None],
    ) -> bytes:
        """Run `tasks`, each a range of units. If `returns_counts`, return their merged counts.

        `poll` is called periodically with the number of finished tasks.
        """
        ray, cancellation_actor = self._ray, self._actor_class.remote()
        payload = ray.put(_WorkerPayload(job_spec, os.getcwd(), self._threads, self._tokenizers))
        job = _Job(
            uuid.uuid4().hex,
            cancellation_actor,
            cancellation_actor.wait_until_cancelled.remote(),
            payload,
        )
        running: dict[int, list[Any]] = {}
        merge_levels: list[list[Any]] = []
        try:
            for done_count in range(len(tasks)):
                # Queue enough tasks to fill the cluster, and to let it autoscale.
                max_queued = 64 + 4 * int(ray.cluster_resources().get("CPU", 0))
                for task_index in range(len(tasks))[
                    done_count + len(running) : done_count + max_queued
                ]:
                    running[task_index] = self._work_task.remote(
                        job, task_index, *tasks[task_index]
                    )
                self._wait_for_result(running[done_count][0], poll, done_count)
                partial_counts = running.pop(done_count)[1]
                if returns_counts:
                    self._add_to_merge_tree(merge_levels, partial_counts)
            unmerged = [counts for level in reversed(merge_levels) for counts in level]
            return (
                self._wait_for_result(self._merge_task.remote(*unmerged), poll, len(tasks))
                if returns_counts
                else b""
            )
        finally:
            with contextlib.suppress(ray.exceptions.RayError):
                admitted = ray.get(
                    cancellation_actor.cancel.remote(), timeout=_STOP_TIMEOUT_SECONDS
                )
                if active := [running[task_index][0] for task_index in running.keys() & admitted]:
                    ray.wait(active, num_returns=len(active), timeout=_STOP_TIMEOUT_SECONDS)

    def _add_to_merge_tree(
        self, merge_levels: list[list[Any]], partial_counts: Any, level: int = 0
    ) -> None:
        """Merge partial counts on the workers, in a tree that preserves the task order."""
        if level == len(merge_levels):
            merge_levels.append([])
        merge_levels[level].append(partial_counts)
        if len(merge_levels[level]) == _MERGE_FAN_IN:
            self._add_to_merge_tree(
                merge_levels, self._merge_task.remote(*merge_levels[level]), level + 1
            )
            merge_levels[level] = []

    def _wait_for_result(self, result: Any, poll: Callable[[int], None], done_count: int) -> bytes:
        poll(done_count)
        while not self._ray.wait([result], timeout=0.2)[0]:
            poll(done_count)
        try:
            value = self._ray.get(result)
        except self._ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None) or error
            first_line = str(cause).strip().partition("\n")[0]
            raise Error(f"a Ray task failed: {first_line}; run again to resume") from error
        if isinstance(value, Exception):
            raise value
        return value or b""


def _start_private_ray(ray: Any) -> None:
    """Start a Ray that listens only on loopback, and sends no request to a metadata address."""
    from unittest import mock

    # Ray has no public option for either. Ray reads the environment variable at import and stores
    # it in ENABLE_RAY_CLUSTER, so this process needs that constant patched too. Ray's API server
    # starts even without the dashboard, and queries the cloud provider before it checks whether
    # usage reports are off. TPU detection also queries the provider.
    with (
        mock.patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init("local", include_dashboard=False, resources={"TPU": 0}, **_QUIET_OPTIONS)


def _join_ray(ray: Any, address: str) -> None:
    # Fail fast if the address is unreachable: `ray.init` would retry for many minutes.
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if host and port.isdigit():
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    ray.init(address, **_QUIET_OPTIONS)


@contextlib.contextmanager
def connect(address: str | None, threads: int) -> Iterator[Cluster]:
    """Yield this process's current Ray cluster, or else join `address`, or else start Ray."""
    ray = import_optional("ray", "ray", "the Ray engine")
    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():
            address = address or os.environ.get("RAY_ADDRESS") or "local"
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
            try:
                if address == "local":
                    _start_private_ray(ray)
                else:
                    _join_ray(ray, address)
            except (OSError, ValueError) as error:
                first_line = str(error).strip().partition("\n")[0]
                raise Error(
                    f"cannot connect to a Ray cluster at {address}: {first_line}"
                ) from error
            stack.callback(ray.shutdown)
        yield Cluster(ray, threads)
