"""Distributes the rendering of chat templates over worker processes."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
import threading
import weakref
from typing import Any

from tokenmill._util.optional_imports import import_optional
from tokenmill.errors import Error, UsageError

# A worker ignores SIGINT, exits silently on SIGPIPE, and stops at the end of its input.
_WORKER_SCRIPT = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN);"
    " signal.signal(signal.SIGPIPE, signal.SIG_DFL); sys.path[:] = sys.argv[2:];"
    " import runpy; runpy.run_path(sys.argv[1], run_name='__main__')"
)
# Smaller requests are rendered in this process, since starting a worker would cost more.
_MIN_WORKER_REQUEST_BYTES = 16 << 10


def _kill_workers(workers: list[Any]) -> None:
    for worker in workers:
        with contextlib.suppress(BrokenPipeError), worker:
            worker.kill()


class RendererPool:
    """Renders one large request at a time in this process, and concurrent ones in workers.

    A request below `_MIN_WORKER_REQUEST_BYTES` is always rendered in this process.
    """

    def __init__(self) -> None:
        self._in_process_lock = threading.Lock()
        self._idle_workers: list[Any] = []
        weakref.finalize(self, _kill_workers, self._idle_workers)

    def render_chats(self, source: bytes, requests: bytes) -> bytes:
        jinja2 = import_optional("jinja2", "chat", "a chat template")
        from tokenmill._adapters import jinja

        is_small = len(requests) < _MIN_WORKER_REQUEST_BYTES
        if is_small or self._in_process_lock.acquire(blocking=False):
            try:
                return jinja.render(source, requests)
            except jinja2.TemplateSyntaxError as error:
                raise UsageError(
                    f"the chat template, line {error.lineno}: {error.message}"
                ) from None
            except ValueError as error:
                raise UsageError(f"date {json.loads(source)['date']!r}: {error}") from None
            finally:
                if not is_small:
                    self._in_process_lock.release()
        try:
            worker = self._idle_workers.pop()
        except IndexError:
            command = [sys.executable, "-I", "-c", _WORKER_SCRIPT, jinja.__file__, *sys.path]
            worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        with contextlib.suppress(BrokenPipeError):
            jinja.send_message(worker.stdin, source, requests)
        if (texts := jinja.receive_message(worker.stdout)) is None:
            _kill_workers([worker])
            raise Error(
                f"a process that renders the chat template ended with status {worker.returncode}"
            )
        self._idle_workers.append(worker)
        return texts
