"""Finds the library that is calling, for trainers that have no hook for a data source."""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple


class Caller(NamedTuple):
    module: str
    function: str
    frame: FrameType

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    def get_local(self, name: str) -> Any:
        """Return the value of a local variable of the calling function, or None."""
        return self.frame.f_locals.get(name)


def iterate_callers(*skipped_packages: str) -> Iterator[Caller]:
    """Yield the stack's frames, innermost first, except tokenmill's and those of `isinstance`."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        caller = Caller(frame.f_globals.get("__name__", ""), frame.f_code.co_name, frame)
        if caller.package not in ("tokenmill", "abc", *skipped_packages):
            yield caller
        frame = frame.f_back


def find_caller(*skipped_packages: str) -> Caller:
    """Return the first of `iterate_callers`, or a nameless caller if there is none."""
    return next(iterate_callers(*skipped_packages), None) or Caller("", "", sys._getframe())
