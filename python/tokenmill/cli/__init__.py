"""The `tokenmill` command."""

import errno
import gc
import io
import os
import signal
import sys
import warnings
from typing import NoReturn

import click

from tokenmill import __version__
from tokenmill.cli import remedies
from tokenmill.cli.config import config
from tokenmill.cli.export import export
from tokenmill.cli.inspect import inspect
from tokenmill.cli.prepare import prepare
from tokenmill.cli.stream_commands import count, decode, encode
from tokenmill.cli.terminal import escape_unprintable
from tokenmill.cli.train import train
from tokenmill.cli.verify import verify
from tokenmill.cli.vocab import vocab
from tokenmill.errors import Error, UsageError

_NO_SPACE_ERRNOS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


@click.group(
    commands=[prepare, inspect, verify, export, train, vocab, config, encode, decode, count],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="tokenmill")
@click.pass_context
def cli(context: click.Context) -> None:
    """Convert corpora to token shards, and back."""
    remedies.select_subcommand(context)


def _format_message(severity: str, message: object) -> str:
    return escape_unprintable(f"{severity}: {remedies.translate_options(str(message))}")


def _exit_with_error(message: object, status: int) -> NoReturn:
    click.echo(_format_message("error", message), err=True)
    sys.exit(status)


def _format_os_error(error: OSError) -> str:
    if error.filename:
        return f"{error.filename}: {error.strerror}"
    # The core's messages name their file. A message with no file name is from Python's write to
    # standard output.
    if error.errno in _NO_SPACE_ERRNOS and error.strerror == os.strerror(error.errno):
        sys.stdout = None  # Python would retry the flush at exit.
        return f"<stdout>: cannot write: {error.strerror}; free disk space, and run again"
    return error.strerror or str(error)


def main() -> None:
    # Stop at once, like other commands, even while waiting on a pipe. A killed job can resume.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # NumPy's import would start threads that spin on every core, for BLAS, which is unused.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    warnings.formatwarning = lambda message, *_, **__: _format_message("warning", message) + "\n"
    gc.freeze()  # Exclude the imported objects from garbage collection, now and at exit.
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    if sys.stdout is None:
        _exit_with_error("standard output is closed; send it to /dev/null instead", 2)
    # Python's JSON parser and printer recurse, and a row may be nested 1,024 levels deep.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 3000))
    try:
        sys.exit(cli(prog_name="tokenmill", standalone_mode=False))
    except click.ClickException as error:
        # Escape the message, which can quote an argument such as a file name from a shell glob.
        message = io.StringIO()
        error.show(message)
        click.echo(escape_unprintable(message.getvalue()), err=True, nl=False)
        sys.exit(error.exit_code)
    except click.Abort:
        _exit_with_error("stopped", 1)
    except UsageError as error:
        _exit_with_error(error, 2)
    except Error as error:
        _exit_with_error(error, 1)
    except OSError as error:
        _exit_with_error(_format_os_error(error), 1)
    except ImportError as error:
        # For example, a shared library cannot be mapped under `ulimit -v`.
        reason = str(error).strip().splitlines()[-1]
        _exit_with_error(f"cannot load a library: {reason}; check it, and ulimit -v", 1)
    except MemoryError:
        _exit_with_error("out of memory; use fewer threads, or split the longest documents", 1)
