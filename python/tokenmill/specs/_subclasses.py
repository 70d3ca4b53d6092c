"""Merges the core's mismatches with those that subclasses report from their own `validate`."""

from __future__ import annotations

import contextvars
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tokenmill.errors import SpecError

if TYPE_CHECKING:
    from tokenmill.specs._kinds import KeyPath, Spec

MISSING = object()
# The spec whose `validate` is running for `list_mismatches`. That `validate` may call `mismatches`
# too, and this variable prevents infinite recursion.
_validating_spec: contextvars.ContextVar[Spec | None] = contextvars.ContextVar(
    "validating_spec", default=None
)


def find_value(data: Any, path: KeyPath) -> Any:
    """Return the value at `path`, or `MISSING`."""
    for key in path:
        if not isinstance(data, Mapping) or key not in data:
            return MISSING
        data = data[key]
    return data


def add_key_path(error: ValueError, path: KeyPath, spec: object, value: Any) -> SpecError:
    """Return `error`, which `spec.validate(value)` raised, as a mismatch at `path`."""
    inner_path = getattr(error, "path", ()) if isinstance(error, SpecError) else ()
    separator = "" if not path else "." if inner_path else ": "
    result = SpecError(f"{'.'.join(path)}{separator}{error}")
    result.kind = getattr(error, "kind", "custom")
    result.path = (*path, *inner_path)
    result.expected = getattr(error, "expected", f"a value that {type(spec).__name__} accepts")
    result.found = getattr(error, "found", type(value).__name__)
    result.__cause__ = error
    return result


def _run_validate(spec: Spec, value: Any, path: KeyPath) -> SpecError | None:
    token = _validating_spec.set(spec)
    try:
        spec.validate(value)
    except ValueError as error:
        return add_key_path(error, path, spec, value)
    finally:
        _validating_spec.reset(token)
    return None


def _get_key_indices(spec: Any, path: KeyPath) -> list[int]:
    """Return a sort key for depth-first order, with unexpected keys after the spec's keys."""
    indices = []
    for key in path:
        keys = list(spec) if isinstance(spec, Mapping) else []
        indices.append(keys.index(key) if key in keys else len(keys))
        spec = spec[key] if key in keys else None
    return indices


def iterate_mismatches(spec: Spec, data: Any, exact_match: bool) -> Iterator[SpecError]:
    """Yield the mismatches in spec order. Each subclass's `validate` runs lazily."""
    errors = spec._native.mismatches(data, exact_match)
    pending: list[tuple[KeyPath, Any]] = []
    for path, inner_spec in spec._specs_overriding_validate:
        if (value := find_value(data, path)) is MISSING:
            continue
        # Drop the core's errors for this value: the subclass decides whether the checks of its base
        # class apply. Errors from tied dimensions and `exact_match` are kept.
        replaced = {
            (path + error.path, error.kind) for error in inner_spec._native.mismatches(value, False)
        }
        errors = [error for error in errors if (error.path, error.kind) not in replaced]
        pending.append((path, inner_spec))
    if not pending:
        yield from errors
        return
    pending += [(error.path, error) for error in errors]
    for path, error_or_spec in sorted(pending, key=lambda entry: _get_key_indices(spec, entry[0])):
        if isinstance(error_or_spec, SpecError):
            yield error_or_spec
        elif error := _run_validate(error_or_spec, find_value(data, path), path):
            yield error


def raise_first_mismatch(spec: Spec, data: Any, exact_match: bool) -> None:
    for error in iterate_mismatches(spec, data, exact_match):
        raise error


def list_mismatches(spec: Spec, data: Any, exact_match: bool) -> list[SpecError]:
    errors = list(iterate_mismatches(spec, data, exact_match))
    if not spec._overrides_validate() or _validating_spec.get() is spec:
        return errors
    if error := _run_validate(spec, data, ()):
        return errors or [error]
    # The subclass's `validate` accepted `data`, so only the errors from `exact_match` still apply.
    return [error for error in errors if error.kind == "unexpected_key"]
