"""Waits that Ctrl-C can interrupt, even on a job's worker threads, which receive no signals."""

import errno
import os
import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from tokenmill import _core

Result = TypeVar("Result")

_POLL_INTERVAL_SECONDS = 0.1

# Set at interpreter exit, to interrupt the waits of threads other than the main thread. An fsspec
# client's exit hook may have abandoned the requests that they wait for.
exiting = threading.Event()


def _create_interrupted_error() -> InterruptedError:
    return InterruptedError(errno.EINTR, os.strerror(errno.EINTR))


def check_cancelled() -> None:
    if _core.is_cancelled():
        raise _create_interrupted_error()


def _check_cancelled_or_exiting() -> None:
    check_cancelled()
    if exiting.is_set() and threading.current_thread() is not threading.main_thread():
        raise _create_interrupted_error()


def sleep(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while (remaining := deadline - time.monotonic()) > 0:
        _check_cancelled_or_exiting()
        time.sleep(min(remaining, _POLL_INTERVAL_SECONDS))


class BackgroundCall(threading.Thread, Generic[Result]):
    """Runs an uninterruptible call on a daemon thread, so that the caller can stop waiting."""

    def __init__(self, call: Callable[[], Result]) -> None:
        super().__init__(daemon=True)
        self._call = call
        self._outcome: tuple[Any, BaseException | None] = None, None
        self._finished = threading.Event()
        try:
            self.start()
        except RuntimeError:  # Python is exiting, or cannot create another thread.
            self.run()

    def run(self) -> None:
        try:
            self._outcome = self._call(), None
        except BaseException as error:
            self._outcome = None, error
        self._finished.set()

    def wait(self) -> None:
        while not self._finished.wait(_POLL_INTERVAL_SECONDS):
            _check_cancelled_or_exiting()

    def get_result(self) -> Result:
        self.wait()
        value: Result
        (value, error), self._outcome = self._outcome, (None, None)
        if error is not None:
            raise error
        return value
