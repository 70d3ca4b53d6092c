"""Decorators that check a method's input or output against a spec."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

from tokenmill.errors import SpecError
from tokenmill.specs._errors import create_checking_error
from tokenmill.specs._kinds import KeyPath, Spec, SpecDict, as_spec
from tokenmill.specs._tracing import call_untraced, is_compiling

Method = TypeVar("Method", bound=Callable[..., Any])


class _MethodCheck:
    """Checks a method's input or output. `owner` is the instance, whose `attr` holds the spec."""

    def __init__(self, direction: str, method: Callable[..., Any], attr: str, cache: bool) -> None:
        self._direction, self._name, self._attr, self._cache = (
            direction,
            method.__name__,
            attr,
            cache,
        )
        self._cache_key = f"_{direction}_checked:{method.__module__}.{method.__qualname__}:{attr}"

    def is_required(self, owner: Any) -> bool:
        return not (self._cache and self._cache_key in getattr(owner, "__dict__", ()))

    def get_spec(self, owner: Any) -> Spec | None:
        try:
            spec = getattr(owner, self._attr)
            return None if spec is None else as_spec(spec)
        except (AttributeError, SpecError) as error:
            raise create_checking_error(self._format_prefix(owner), error) from error

    def passes_when_traced(self, owner: Any, data: Any, checks_ranges: bool = True) -> bool:
        """Check `data` under `torch.compile`. Caching a success would force a recompile."""
        from tokenmill.specs import _compiled

        spec = self.get_spec(owner)
        mode = _compiled.Mode("check" if checks_ranges else "skip", self._format_prefix(owner))
        return spec is None or _compiled.matches_spec(spec, data, False, mode)

    def validate(self, owner: Any, data: Any, cause: Exception | None = None) -> None:
        if not (is_compiling() and self.passes_when_traced(owner, data)):
            call_untraced(self._validate_eagerly, owner, data, cause)

    def _validate_eagerly(self, owner: Any, data: Any, cause: Exception | None) -> None:
        spec = self.get_spec(owner)
        if spec is None:
            return
        try:
            spec.validate(data)
        except ValueError as error:
            raise create_checking_error(self._format_prefix(owner), error) from cause or error
        if self._cache and hasattr(owner, "__dict__"):
            vars(owner)[self._cache_key] = True

    def _format_prefix(self, owner: Any) -> str:
        return f"{self._direction} of {type(owner).__name__}.{self._name} does not fit {self._attr}"


def _select_spec_keys(spec: Spec | None, data: Any) -> Any:
    if not isinstance(spec, SpecDict) or not isinstance(data, Mapping):
        return data
    return _select_leaves(spec._leaves, data)


def _select_leaves(leaves: Sequence[tuple[KeyPath, Spec | None]], data: Any) -> Any:
    leaves_by_key: dict[str, list[tuple[KeyPath, Spec | None]]] = {}
    is_nested: dict[str, bool] = {}
    for path, spec in leaves:
        inner_leaves = leaves_by_key.setdefault(path[0], [])
        if len(path) > 1 or isinstance(spec, SpecDict):
            is_nested[path[0]] = True
            inner_leaves.extend(
                [(path[1:], spec)] if len(path) > 1 else cast(SpecDict, spec)._leaves
            )
    return {
        key: _select_leaves(inner_leaves, data[key])
        if key in is_nested and isinstance(data[key], Mapping)
        else data[key]
        for key, inner_leaves in leaves_by_key.items()
        if key in data
    }


def _mark_wrapper(wrapper: Any, marker_attribute: str) -> Any:
    setattr(wrapper, marker_attribute, True)
    # `torch.compile` limits the graphs for each code object, so methods must not share one.
    wrapper.__code__ = wrapper.__code__.replace()
    return wrapper


def check_input_specs(
    attr: str, only_check_on_retry: bool = True, cache: bool = True, filter: bool = False
) -> Callable[[Method], Method]:
    """Check a method's first argument against the spec in the instance's attribute `attr`.

    If a call omits that argument, as in `model(**batch)`, its keyword arguments are checked.
    With `only_check_on_retry`, the check runs only after the method has raised. With `cache`, no
    check runs after the first success. With `filter`, the method gets only the keys that the spec
    names.
    """

    def decorate(method: Method) -> Method:
        check = _MethodCheck("input", method, attr, cache)
        # The name of the parameter after `self`, or "" if there is none.
        first_parameter = [*inspect.signature(method).parameters, ""][1]

        def check_after_failure(self: Any, data: Any, args: Any, kwargs: Any) -> Any:
            try:
                return method(self, *args, **kwargs)
            except Exception as error:
                check.validate(self, data, error)
                raise

        @functools.wraps(method)
        def checked(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            data = args[0] if args else kwargs.get(first_parameter, kwargs)
            if filter:
                filtered = _select_spec_keys(check.get_spec(self), data)
                if args:
                    args = (filtered, *args[1:])
                else:
                    kwargs = filtered if data is kwargs else kwargs | {first_parameter: filtered}
            if not check.is_required(self):
                return method(self, *args, **kwargs)
            if not only_check_on_retry:
                check.validate(self, data)
                return method(self, *args, **kwargs)
            if not hasattr(self, attr):
                check.get_spec(self)  # Raises an error that names the missing attribute.
            # A method that fails during tracing raises the compiler's error, which bypasses any
            # handler.
            if is_compiling() and not check.passes_when_traced(self, data, checks_ranges=False):
                return call_untraced(check_after_failure, self, data, args, kwargs)
            return check_after_failure(self, data, args, kwargs)

        return cast(Method, _mark_wrapper(checked, "_checks_input"))

    return decorate


def check_output_specs(attr: str, cache: bool = True) -> Callable[[Method], Method]:
    """Check a method's result against the spec in the instance's attribute `attr`."""

    def decorate(method: Method) -> Method:
        check = _MethodCheck("output", method, attr, cache)

        @functools.wraps(method)
        def checked(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            result = method(self, *args, **kwargs)
            if check.is_required(self):
                check.validate(self, result)
            return result

        return cast(Method, _mark_wrapper(checked, "_checks_output"))

    return decorate


def is_input_decorated(method: Any) -> bool:
    return hasattr(method, "_checks_input")


def is_output_decorated(method: Any) -> bool:
    return hasattr(method, "_checks_output")
