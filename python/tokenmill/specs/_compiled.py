"""Checks that `torch.compile` can trace. This module is imported only after torch.

TorchDynamo cannot trace the core, so these functions only tell whether data matches. Their
comparisons become guards of the graph. If they return False, the caller runs the core's check
outside the graph, which produces the error.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeGuard

import torch  # type: ignore[import-not-found, unused-ignore]

from tokenmill import _core
from tokenmill._adapters import array_frameworks
from tokenmill.errors import SpecError
from tokenmill.specs._errors import create_checking_error
from tokenmill.specs._subclasses import MISSING, add_key_path, find_value

if TYPE_CHECKING:
    from tokenmill.specs._kinds import KeyPath, Spec, SpecDict, TensorSpec, TypeSpec

# For each tied dimension name (one that must have the same size in every tensor): the sizes found
# so far.
TiedSizes = dict[str, list[Any]]


class Mode(NamedTuple):
    # For a spec with a value range: add its check to the graph, skip that check, or return False.
    ranges: Literal["check", "skip", "reject"] = "check"
    # If not empty, a value out of range raises a `SpecCheckingError` with this prefix.
    error_prefix: str = ""


@torch.compiler.disable  # type: ignore[untyped-decorator, unused-ignore]
def check_spec_outside_graph(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


_parse_spec = functools.lru_cache(maxsize=256)(_core.Spec.from_json)


def _check_range(value: torch.Tensor, spec_json: str, path: list[str], error_prefix: str) -> None:
    spec = _parse_spec(spec_json)
    for error in check_spec_outside_graph(spec.mismatches, value, False):
        error_with_path: SpecError = add_key_path(error, tuple(path), spec, value)
        raise (
            create_checking_error(error_prefix, error_with_path)
            if error_prefix
            else error_with_path
        )


# Values are known only when the graph runs, so this check is an operator in it.
torch.library.define(
    "tokenmill::check_range", "(Tensor value, str spec_json, str[] path, str error_prefix) -> ()"
)
torch.library.impl("tokenmill::check_range", "default", _check_range)
torch.library.register_fake("tokenmill::check_range", lambda *_: None)
torch.fx.node.has_side_effect(torch.ops.tokenmill.check_range.default)


# `_kinds` imports this module, so these predicates test a tag instead of importing its classes.
def _is_tensor_spec(spec: Spec | None) -> TypeGuard[TensorSpec]:
    return spec is not None and spec._spec_kind == "tensor"


def _is_type_spec(spec: Spec | None) -> TypeGuard[TypeSpec]:
    return spec is not None and spec._spec_kind == "type"


def _is_spec_dict(spec: Spec | None) -> TypeGuard[SpecDict]:
    return spec is not None and spec._spec_kind == "dict"


def _matches_tensor(spec: TensorSpec, value: Any, mode: Mode, path: KeyPath) -> bool:
    dimensions, dtype, framework, range_json = spec._layout
    if not isinstance(value, torch.Tensor) or framework not in (None, "torch"):
        return False
    if value.dim() != len(dimensions) or dtype not in (
        None,
        array_frameworks.get_dtype_name(value.dtype),
    ):
        return False
    for axis, (_, size) in enumerate(dimensions):
        if size is not None and value.shape[axis] != size:
            return False
    if range_json is not None and mode.ranges == "check":
        torch.ops.tokenmill.check_range.default(
            value.detach(), range_json, list(path), mode.error_prefix
        )
    return range_json is None or mode.ranges != "reject"


def _matches_ties(spec: Spec | None, value: Any, tied_sizes: TiedSizes) -> bool:
    if _is_spec_dict(spec):
        tied_sizes = {**{name: [] for name in spec._tied_names}, **tied_sizes}
        for path, inner_spec in spec._leaves:
            if not _matches_ties(inner_spec, find_value(value, path), tied_sizes):
                return False
    elif _is_tensor_spec(spec) and isinstance(value, torch.Tensor):
        for (name, _), size in zip(spec._layout[0], value.shape, strict=False):
            if name in tied_sizes:
                tied_sizes[name].append(size)
                if size != tied_sizes[name][0]:
                    return False
    return True


def _list_key_paths(spec: Spec | None, prefix: KeyPath) -> list[KeyPath]:
    """Return the path of each leaf of `spec`. The path of an empty SpecDict ends with ""."""
    if not _is_spec_dict(spec):
        return [prefix]
    inner_paths = [
        key_path
        for path, inner in spec._leaves
        for key_path in _list_key_paths(inner, prefix + path)
    ]
    return inner_paths or [(*prefix, "")]


def _has_extra_keys(paths: list[KeyPath], data: Any) -> bool:
    paths = [path for path in paths if path]
    if not paths or not isinstance(data, Mapping):
        return False
    for key in data:
        inner_paths = [path[1:] for path in paths if path[0] == key]
        if not inner_paths or _has_extra_keys(inner_paths, data[key]):
            return True
    return False


def _matches_kind(spec: Spec, value: Any, mode: Mode, path: KeyPath) -> bool:
    if _is_tensor_spec(spec):
        return _matches_tensor(spec, value, mode, path)
    if _is_type_spec(spec):
        return isinstance(value, spec._arguments)
    if not _is_spec_dict(spec):
        return True
    if not isinstance(value, Mapping):
        return False
    for inner_path, inner_spec in spec._leaves:
        inner_value = find_value(value, inner_path)
        if inner_value is MISSING or not _matches_value(
            inner_spec, inner_value, mode, path + inner_path
        ):
            return False
    return True


def _matches_value(spec: Spec | None, value: Any, mode: Mode, path: KeyPath) -> bool:
    if spec is None:
        return True
    if not spec._overrides_validate() or mode.ranges == "skip":
        return _matches_kind(spec, value, mode, path)
    try:
        spec.validate(value)
    except ValueError:
        return False
    return True


def _matches_across_keys(spec: Spec, data: Any, exact_match: bool) -> bool:
    if exact_match and _has_extra_keys(_list_key_paths(spec, ()), data):
        return False
    return _matches_ties(spec, data, {})


def matches_spec(spec: Spec, data: Any, exact_match: bool, mode: Mode) -> bool:
    """Return True if `data` is known to pass `spec.validate`."""
    return _matches_across_keys(spec, data, exact_match) and _matches_value(spec, data, mode, ())


def matches_base_spec(spec: Spec, data: Any, exact_match: bool, mode: Mode) -> bool:
    """Like `matches_spec`, but ignore an override of `validate` in `spec` itself."""
    return _matches_across_keys(spec, data, exact_match) and _matches_kind(spec, data, mode, ())
