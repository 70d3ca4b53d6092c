"""Warnings, and the escaping of users' text in messages and on a terminal."""

import codecs
import os
import re
import sys
import warnings
from collections.abc import Callable

from tokenmill.errors import DataWarning

# Terminal control characters: bidirectional embeddings, overrides and isolates, DEL, and the C0 and
# C1 controls other than tab, LF and the CR of a CRLF.
_CONTROL_CHARACTERS = "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)"
_PACKAGE_DIRECTORY = os.path.dirname(os.path.dirname(__file__)) + os.sep


def escape_controls(text: str) -> str:
    """Return `text` with each terminal control character replaced by its Python escape."""
    return re.sub(_CONTROL_CHARACTERS, lambda match: ascii(match[0])[1:-1], text)


def warn(message: str) -> None:
    """Issue a DataWarning that is attributed to the first caller outside tokenmill."""
    frame, stack_level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE_DIRECTORY):
        frame, stack_level = frame.f_back, stack_level + 1
    warnings.warn(escape_controls(message), DataWarning, stack_level)


def create_stdout_writer() -> Callable[[bytes], None]:
    """Return a function that writes UTF-8 to standard output, escaped only on a terminal."""
    decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")

    def write(content: bytes) -> None:
        if sys.stdout.isatty():
            content = escape_controls(decoder.decode(content)).encode()
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()

    return write
