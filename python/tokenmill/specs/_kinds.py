"""The spec classes. Each is immutable, and wraps a spec of the core."""

from __future__ import annotations

import copy
import functools
import json
import math
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, TypeVar

from tokenmill import _core
from tokenmill._adapters import array_frameworks
from tokenmill._adapters.array_frameworks import create_bad_spec_error
from tokenmill.errors import SpecError
from tokenmill.specs import _subclasses
from tokenmill.specs._tracing import call_untraced, evaluate_as_constant, is_compiling

_SpecT = TypeVar("_SpecT", bound="Spec")
_MAX_DEPTH = 64
# The attributes that the classes in this module set. Any other attribute belongs to a subclass.
_OWN_ATTRIBUTES = (
    "_native",
    "_arguments",
    "_layout",
    "_leaves",
    "_tied_names",
    "_entries",
    "_specs_overriding_validate",
)

KeyPath = tuple[str, ...]
# The name and the fixed size of each dimension, the dtype, the framework, and the spec as JSON if
# it has a value range.
TensorLayout = tuple[tuple[tuple[str, int | None], ...], str | None, str | None, str | None]


class Spec:
    """A constraint on a value. A subclass may override `validate`, and raise any `ValueError`."""

    _spec_kind: ClassVar[str] = "any"

    @functools.cached_property
    def _native(self) -> _core.Spec:
        # `torch.compile` cannot trace the core, so this is built lazily, outside traced code.
        return self._build_native()

    def _build_native(self) -> _core.Spec:
        return _core.Spec()

    def _set_native(self, native: _core.Spec) -> None:
        self._native = native

    @classmethod
    def _from_native(cls: type[_SpecT], native: _core.Spec) -> _SpecT:
        spec = object.__new__(cls)
        spec._set_native(native)
        return spec

    def _overrides_validate(self) -> bool:
        return type(self).validate is not Spec.validate

    @functools.cached_property
    def _specs_overriding_validate(self) -> list[tuple[KeyPath, Spec]]:
        """The outermost specs inside this one that override `validate`, with their key paths."""
        return []

    def _get_subclass_state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _OWN_ATTRIBUTES}

    def validate(self, data: Any, exact_match: bool = False) -> None:
        """Raise a `SpecError` for the first mismatch. With `exact_match`, extra keys are errors."""
        if is_compiling():
            from tokenmill.specs import _compiled

            if not _compiled.matches_base_spec(self, data, exact_match, _compiled.Mode()):
                call_untraced(_subclasses.raise_first_mismatch, self, data, exact_match)
        elif self._specs_overriding_validate:
            _subclasses.raise_first_mismatch(self, data, exact_match)
        else:
            self._native.validate(data, exact_match)

    def mismatches(self, data: Any, exact_match: bool = False) -> list[Any]:
        """Return a `SpecError` for every mismatch."""
        if is_compiling():
            from tokenmill.specs import _compiled

            if _compiled.matches_spec(self, data, exact_match, _compiled.Mode(ranges="reject")):
                return []
        return call_untraced(_subclasses.list_mismatches, self, data, exact_match)

    def mismatches_with(self, offered: Any, exact_match: bool = False) -> list[Any]:
        """Return a `SpecError` for each way that data matching `offered` could fail this spec."""
        return self._native.mismatches_with(as_spec(offered)._native, exact_match)

    def to_json(self) -> str:
        for spec in [self, *(spec for _, spec in self._specs_overriding_validate)]:
            if spec._overrides_validate():
                expected = "a spec with no `validate` of its own, which JSON cannot store"
                raise create_bad_spec_error(expected, type(spec))
        return self._native.to_json()

    @staticmethod
    def from_json(text: str) -> Any:
        return _wrap(_core.Spec.from_json(text))

    @staticmethod
    def infer(batch: Any, *more: Any) -> Any:
        """Return a spec that every batch matches.

        An array's first dimension, and each dimension that varies among the batches, is left free:
        it accepts any size.
        """
        return _wrap(call_untraced(_core.Spec.infer, (batch, *more)))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Spec)
            and self._native.equals(other._native)
            and self._get_override_comparison_key() == other._get_override_comparison_key()
            and dict(self._specs_overriding_validate) == dict(other._specs_overriding_validate)
        )

    def __hash__(self) -> int:
        return hash(type(self).validate)

    def _get_override_comparison_key(self) -> tuple[type, dict[str, Any]] | None:
        return (type(self), self._get_subclass_state()) if self._overrides_validate() else None

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_spec, (type(self), self._native.to_json()), self._get_subclass_state()


def _restore_spec(spec_class: type[_SpecT], text: str) -> _SpecT:
    return spec_class._from_native(_core.Spec.from_json(text))


def _restore_type_spec(spec_class: type[TypeSpec], types: tuple[type, ...]) -> TypeSpec:
    return spec_class._from_native(_core.Spec.from_types(types))


def _restore_spec_dict(spec_class: type[SpecDict], entries: Any, tied_names: list[str]) -> SpecDict:
    spec = object.__new__(spec_class)
    SpecDict.__init__(spec, entries, tie=tied_names)
    return spec


def _parse_size(name: str, size: Any) -> int | None:
    if size is None:
        return None
    if isinstance(size, bool) or not hasattr(size, "__index__") or abs(size) >= 2**63:
        raise create_bad_spec_error(f"a positive integer for {name!r}", size)
    return operator.index(size)


def _build_native_tensor_spec(
    shape: Any, dtype: Any, framework: Any, sizes: dict[str, Any]
) -> _core.Spec:
    if not isinstance(shape, str):
        raise create_bad_spec_error("a shape such as 'b, t'", shape)
    return _core.Spec.from_tensor(
        shape,
        None if dtype is None else array_frameworks.parse_dtype_name(dtype),
        None if framework is None else str(framework),
        {name: _parse_size(name, size) for name, size in sizes.items()},
    )


def _get_layout(native: _core.Spec) -> TensorLayout:
    text = native.to_json()
    stored = json.loads(text)
    range_json = text if "range" in stored else None
    return tuple(native.get_contents()), stored.get("dtype"), stored.get("framework"), range_json


@evaluate_as_constant
def _parse_layout(shape: Any, dtype: Any, framework: Any, *sizes: Any) -> TensorLayout | None:
    try:
        return _get_layout(_build_native_tensor_spec(shape, dtype, framework, dict(sizes)))
    except SpecError:
        return None


class TensorSpec(Spec):
    """An array with named dimensions, such as `TensorSpec("b, t, h", "float32", h=768)`."""

    _spec_kind = "tensor"

    def __init__(
        self, shape: str, dtype: Any = None, framework: str | None = None, **sizes: int | None
    ) -> None:
        self._arguments = shape, dtype, framework, sizes
        layout = _parse_layout(shape, dtype, framework, *sizes.items()) if is_compiling() else None
        if layout is None:
            self._set_native(self._build_native())
        else:
            self._layout = layout

    def _build_native(self) -> _core.Spec:
        return _build_native_tensor_spec(*self._arguments)

    def _set_native(self, native: _core.Spec) -> None:
        self._native, self._layout = native, _get_layout(native)

    def _copy_with(self: _SpecT, native: _core.Spec) -> _SpecT:
        spec = copy.copy(self)
        spec._set_native(native)
        return spec

    @property
    def shape(self) -> tuple[int | str, ...]:
        """A number for each fixed dimension, and the name of each free one."""
        return tuple(size or name for name, size in self._layout[0])

    @property
    def full_shape(self) -> tuple[int, ...]:
        """`shape`, with 1 for each free dimension."""
        return tuple(size or 1 for _, size in self._layout[0])

    @property
    def dtype(self) -> str | None:
        return self._layout[1]

    @property
    def framework(self) -> str | None:
        return self._layout[2]

    def fill(self, value: Any = 0) -> Any:
        """Return an array of `full_shape`."""
        if self.framework is None:
            raise create_bad_spec_error("a framework to make the array with", None)
        return array_frameworks.create_filled_array(
            self.framework, self.full_shape, value, self.dtype
        )

    def rdrop(self, n: int) -> TensorSpec:
        """Return this spec without its last `n` dimensions."""
        return self._copy_with(self._native.rdrop(operator.index(n)))

    def append(self, other: TensorSpec) -> TensorSpec:
        """Return this spec with the dimensions of `other` appended."""
        if not isinstance(other, TensorSpec):
            raise create_bad_spec_error("a TensorSpec to append", other)
        if other._get_override_comparison_key() not in (None, self._get_override_comparison_key()):
            expected = "a TensorSpec with no `validate` of its own, which `append` would discard"
            raise create_bad_spec_error(expected, type(other))
        return self._copy_with(self._native.append(other._native))

    def within(
        self, low: float = -math.inf, high: float = math.inf, *, ignore: float | None = None
    ) -> TensorSpec:
        """Also require `low <= value < high` or `value == ignore`. That check reads the data."""
        return self._copy_with(self._native.within(low, high, ignore))

    def __repr__(self) -> str:
        stored = json.loads(self._native.to_json())
        options = {
            key: stored[key] for key in ("dtype", "framework") if key in stored
        } | stored.get("dims", {})
        arguments = [repr(stored["$tensor"]), *(f"{k}={v!r}" for k, v in options.items())]
        text = f"{type(self).__name__}({', '.join(arguments)})"
        limits = [f"{k}={v:.15g}" for k, v in stored.get("range", {}).items() if v is not None]
        return f"{text}.within({', '.join(limits)})" if "range" in stored else text


class TypeSpec(Spec):
    """An instance of a type, or of any in a tuple of types. A dict spec also takes a bare type."""

    _spec_kind = "type"

    def __init__(self, types: type | tuple[type, ...]) -> None:
        type_tuple = types if isinstance(types, tuple) else getattr(types, "__args__", (types,))
        if (
            hasattr(types, "__origin__")
            or not type_tuple
            or not all(isinstance(item, type) for item in type_tuple)
        ):
            raise create_bad_spec_error(
                "a TensorSpec, a type, a tuple of types, None, a dict or a list of keys", types
            )
        self._arguments = tuple(type_tuple)

    def _build_native(self) -> _core.Spec:
        return _core.Spec.from_types(self._arguments)

    def _set_native(self, native: _core.Spec) -> None:
        self._native, self._arguments = native, native.get_contents()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_type_spec, (type(self), self._arguments), self._get_subclass_state()

    def __repr__(self) -> str:
        return f"TypeSpec({' | '.join(map(array_frameworks.get_type_name, self._arguments))})"


class SpecDict(Spec, Mapping[str, Any]):
    """Keys with their specs, to any depth. A list names keys that must exist; a tuple is a path.

    `tie` lists dimensions that must have one size in every tensor, or is True for all free ones.
    """

    _spec_kind = "dict"
    _tied_names: tuple[str, ...]

    def __init__(self, specs: Any = None, *, tie: bool | Iterable[str] = False) -> None:
        if (
            isinstance(specs, SpecDict)
            and specs._overrides_validate()
            and not isinstance(self, type(specs))
        ):
            expected = "a SpecDict with no `validate` of its own, which a copy would discard"
            raise create_bad_spec_error(expected, type(specs))
        self._leaves = _flatten({} if specs is None else specs, ())
        names = _list_free_names(self) if tie is True else tie or ()
        names = (names,) if isinstance(names, str) else tuple(names)
        self._tied_names = names + (specs._tied_names if isinstance(specs, SpecDict) else ())
        if not is_compiling():
            self._native = self._build_native()

    def _build_native(self) -> _core.Spec:
        entries = []
        for path, spec in self._leaves:
            native = _core.Spec() if spec is None else spec._native
            for key in reversed(path[1:]):
                native = _core.Spec.from_dict([(key, native)], [])
            entries.append((path[0], native))
        return _core.Spec.from_dict(entries, list(self._tied_names))

    def _set_native(self, native: _core.Spec) -> None:
        self._native = native
        self._leaves = tuple(((key,), _wrap(inner)) for key, inner in native.get_contents().items())
        self._tied_names = tuple(self.tied)

    @functools.cached_property
    def _specs_overriding_validate(self) -> list[tuple[KeyPath, Spec]]:
        specs: list[tuple[KeyPath, Spec]] = []
        for path, spec in self._leaves:
            if spec is not None and spec._overrides_validate():
                specs.append((path, spec))
            elif spec is not None:
                specs += [
                    (path + inner_path, inner_spec)
                    for inner_path, inner_spec in spec._specs_overriding_validate
                ]
        return specs

    @functools.cached_property
    def _entries(self) -> dict[str, Any]:
        leaves_by_key: dict[str, list[tuple[KeyPath, Spec]]] = {}
        for path, spec in self._specs_overriding_validate:
            leaves_by_key.setdefault(path[0], []).append((path[1:], spec))
        entries = {key: _wrap(native) for key, native in self._native.get_contents().items()}
        for key, leaves in leaves_by_key.items():
            entries[key] = _insert_specs(entries[key], leaves)
        return entries

    @property
    def tied(self) -> list[str]:
        return list(json.loads(self._native.to_json()).get("$tie", []))

    def __getitem__(self, key: str | tuple[str, ...]) -> Any:
        return (
            functools.reduce(operator.getitem, key, self)
            if isinstance(key, tuple)
            else self._entries[key]
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    @staticmethod
    def is_subset(spec: Any, data: Any, exact_match: bool = False) -> tuple[bool, str | None]:
        """Return whether `data` has the keys of `spec`, and the first that is missing or extra.

        Raise a `SpecError` if a value fails its spec before such a key is found.
        """
        spec = spec if isinstance(spec, SpecDict) else SpecDict(spec)
        try:
            Spec.validate(spec, data, exact_match)
        except SpecError as error:
            if error.kind in ("missing_key", "unexpected_key") or _expects_mapping(spec, error):
                return False, next(reversed(error.path), None)
            raise
        return True, None

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = type(self), self._entries, self.tied
        return _restore_spec_dict, arguments, self._get_subclass_state()

    def __repr__(self) -> str:
        return f"SpecDict({self._entries!r}" + (f", tie={self.tied!r})" if self.tied else ")")


def _flatten(specs: Any, prefix: KeyPath) -> tuple[tuple[KeyPath, Spec | None], ...]:
    """Return the key path and the spec of each leaf of the shorthand `specs`."""
    if isinstance(specs, SpecDict):
        return specs._leaves
    if not isinstance(specs, (Mapping, list)):
        raise create_bad_spec_error("a dict or a list of keys", specs)
    leaves: list[tuple[KeyPath, Spec | None]] = []
    for key, spec in specs.items() if isinstance(specs, Mapping) else [(k, None) for k in specs]:
        path = prefix + (tuple(key) if isinstance(key, (tuple, list)) and key else (key,))
        if not all(isinstance(segment, str) for segment in path):
            raise create_bad_spec_error("a key that is a string, or a tuple of strings", key)
        if len(path) > _MAX_DEPTH + 1:
            raise create_bad_spec_error(f"a spec nested at most {_MAX_DEPTH} deep", "a deeper one")
        if spec is None or isinstance(spec, Spec):
            leaves.append((path, spec))
        elif isinstance(spec, (Mapping, list)):
            leaves.extend(_flatten(spec, path) or [(path, SpecDict())])
        else:
            leaves.append((path, TypeSpec(spec)))
    return tuple(leaves)


def _list_free_names(spec: Spec | None) -> list[str]:
    if isinstance(spec, SpecDict):
        return [name for _, inner_spec in spec._leaves for name in _list_free_names(inner_spec)]
    dimensions = spec._layout[0] if isinstance(spec, TensorSpec) else ()
    return [name for name, size in dimensions if size is None]


def _insert_specs(base: Any, specs: list[tuple[KeyPath, Spec]]) -> Spec:
    """Return `base` with each of `specs` substituted at its key path."""
    for path, spec in specs:
        if not path:
            return spec
    entries = dict(base)
    for key in {path[0] for path, _ in specs}:
        inner_specs = [(path[1:], spec) for path, spec in specs if path[0] == key]
        entries[key] = _insert_specs(entries[key], inner_specs)
    return SpecDict(entries, tie=base.tied)


def _expects_mapping(spec: Any, error: SpecError) -> bool:
    """Return whether `error` is for a non-mapping value where `spec` expects keys."""
    for key in error.path:
        spec = spec.get(key) if isinstance(spec, SpecDict) else None
    return error.kind == "type" and isinstance(spec, SpecDict)


def _wrap(native: _core.Spec) -> Any:
    # The type of `get_contents()` identifies the kind. A spec that accepts anything becomes None.
    spec_classes: dict[type, type[Spec]] = {dict: SpecDict, list: TensorSpec, tuple: TypeSpec}
    spec_class = spec_classes.get(type(native.get_contents()))
    return None if spec_class is None else spec_class._from_native(native)


def as_spec(spec: Any) -> Spec:
    """Convert a shorthand to a spec. None becomes an empty `SpecDict`."""
    if isinstance(spec, Spec):
        return spec
    return SpecDict(spec) if spec is None or isinstance(spec, (Mapping, list)) else TypeSpec(spec)
