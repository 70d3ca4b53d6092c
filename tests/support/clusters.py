"""A cluster that needs no Ray."""

from tokenmill import _core
from tokenmill._adapters.sources import Host
from tokenmill._run import create_run_options


class SequentialCluster:
    """A cluster of two in-process workers. Both run every task, starting with the last task."""

    def __init__(self, locate=str):
        self.locate, self.tasks = locate, []

    def run(self, job_spec, tasks, returns_counts, poll):
        self.tasks = tasks
        workers = [
            _core.Worker(job_spec, create_run_options(Host(), threads, locate=self.locate))
            for threads in (1, 3)
        ]
        results = [
            [worker.run(*task, lambda *_: None) for worker in workers] for task in tasks[::-1]
        ]
        results.reverse()
        poll(len(tasks))
        # Take the results from alternating workers, and merge them in two levels.
        partial_counts = [result[index % 2] for index, result in enumerate(results)]
        return (
            _core.merge_partial_counts(
                [_core.merge_partial_counts(partial_counts[:2]), *partial_counts[2:]]
            )
            if returns_counts
            else b""
        )
