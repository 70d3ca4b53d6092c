"""Progress on standard error: a bar on a terminal, or else a periodic log line."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Protocol

_LOG_INTERVAL_SECONDS = 10


class ProgressCallback(Protocol):
    """Receives the bytes read and their total, or with `training`, tokenizer training steps."""

    def __call__(self, done: int, total: int, training: bool = False, /) -> object: ...


@contextlib.contextmanager
def _show_bar(training: bool) -> Iterator[Callable[[int, int], None]]:
    from rich import console, progress

    amount_columns = (
        [progress.TaskProgressColumn(), progress.TextColumn("training")]
        if training
        else [progress.DownloadColumn(), progress.TransferSpeedColumn()]
    )
    columns = progress.BarColumn(), *amount_columns, progress.TimeRemainingColumn()
    terminal = console.Console(stderr=True)
    with progress.Progress(*columns, console=terminal, transient=True) as bar:
        terminal.show_cursor()  # Ctrl-C kills the process, which would leave the cursor hidden.
        task = bar.add_task("")
        yield lambda done, total: bar.update(task, completed=done, total=total or None)


def _write_log(line: str) -> None:
    try:
        print(line, file=sys.stderr)
    except OSError:  # A write error on stderr, such as a closed pipe, must not stop the job.
        with open(os.devnull, "w") as null_device:
            os.dup2(null_device.fileno(), sys.stderr.fileno())


@contextlib.contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a progress callback. Its first call imports Rich, if stderr is a terminal."""
    with contextlib.ExitStack() as stack:
        # The update function of each bar, by the value of `training`.
        bars: dict[bool, Callable[[int, int], None]] = {}
        last_log_time = time.monotonic()

        def report(done: int, total: int, training: bool = False) -> None:
            nonlocal last_log_time
            if sys.stderr.isatty():
                if training not in bars:
                    stack.close()
                    bars[training] = stack.enter_context(_show_bar(training))
                bars[training](done, total)
            elif time.monotonic() - last_log_time >= _LOG_INTERVAL_SECONDS:
                last_log_time = time.monotonic()
                total_text = f" of {total / 1e6:,.0f}" if total else ""
                read_text = f"read {done / 1e6:,.0f}{total_text} MB"
                _write_log(f"trained {done / total:.0%}" if training else read_text)

        yield report
