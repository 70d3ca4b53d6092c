"""What specs need from `torch.compile`, without importing torch."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


def is_compiling() -> bool:
    """Return whether TorchDynamo is tracing the caller."""
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def evaluate_as_constant(function: Function) -> Function:
    """Mark `function` as `torch.compiler.assume_constant_result` does."""
    vars(function)["_dynamo_marked_constant"] = True
    return function


def call_untraced(function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
    """Call `function` so that TorchDynamo compiles no frame below it, even after a graph break."""
    if "torch._dynamo" not in sys.modules:
        return function(*args, **kwargs)
    from tokenmill.specs import _compiled

    result: Result = _compiled.check_spec_outside_graph(function, *args, **kwargs)
    return result
