"""The execution options of a job."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tokenmill import _core, hub
from tokenmill._util.json_conversion import encode_keywords

if TYPE_CHECKING:
    from collections.abc import Callable

    from tokenmill._adapters.sources import Host

ENGINES = "local", "ray"


def create_run_options(
    host: Host,
    threads: int | None,
    *,
    overwrite: bool = False,
    progress: Callable[..., object] | None = None,
    locate: Callable[[str], str] = hub.locate,
    cluster: Any = None,
) -> _core.RunOptions:
    """`locate` resolves the name of a tokenizer to a local path. `cluster` runs the job's tasks."""
    keywords = encode_keywords(threads=threads, overwrite=overwrite)
    return _core.RunOptions(keywords, host, locate, progress, cluster)
