"""Array and type queries for the spec checker. Each value is handled by its own framework."""

from __future__ import annotations

import functools
import re
import sys
from typing import Any

from tokenmill.errors import SpecError

# For each framework name: its module, and the names of its array classes.
_FRAMEWORKS = {
    "np": ("numpy", ["ndarray", "generic"]),
    "torch": ("torch", ["Tensor"]),
    "tf2": ("tensorflow", ["Tensor", "Variable", "SparseTensor", "RaggedTensor"]),
    "jax": ("jax", ["Array"]),
}
_BUILT_IN_DTYPES = {"float": "float64", "int": "int64", "complex": "complex128", "bool_": "bool"}
_DTYPE_NAME_PATTERN = (
    r"bool|object|string|(q?u?int|b?float|complex|bits)\d\w*"
    r"|(str|bytes|void)\d+|(datetime|timedelta)64.*"
)


def create_bad_spec_error(expected: str, found: object) -> SpecError:
    error = SpecError(f"bad spec: expected {expected}, found {found!r}")
    error.kind, error.path, error.expected, error.found = "bad_spec", (), expected, repr(found)
    return error


def get_framework(value: Any) -> str | None:
    """Return the framework's name, "" for an unknown array library, or None for a non-array."""
    for framework, (module, class_names) in _FRAMEWORKS.items():
        library = sys.modules.get(module)
        if isinstance(value, tuple(getattr(library, name, ()) for name in class_names)):
            return framework
    return "" if hasattr(type(value), "shape") and hasattr(type(value), "dtype") else None


def get_dtype_name(dtype: Any) -> str:
    if isinstance(dtype, str):
        return dtype
    name = dtype.__name__ if isinstance(dtype, type) else getattr(dtype, "name", dtype)
    return _BUILT_IN_DTYPES.get(str(name), str(name).removeprefix("torch."))


def parse_dtype_name(dtype: Any) -> str:
    """Return the name of a spec's `dtype`, or raise SpecError if no array can have it.

    Names such as "float" and "long" are rejected, because their meaning differs among libraries.
    """
    name = get_dtype_name(dtype).removeprefix("torch.")
    if isinstance(dtype, str | type) and not re.fullmatch(_DTYPE_NAME_PATTERN, name):
        raise create_bad_spec_error("a dtype such as 'float32'", dtype)
    return name


def find_out_of_range_value(
    value: Any, low: float, high: float, ignore: float | None
) -> str | None:
    """Return the text of an element outside [`low`, `high`), or None.

    Elements equal to `ignore` are skipped.
    """
    if get_framework(value) == "tf2":
        value = value.numpy()
    if getattr(value, "is_meta", False):
        return None
    if str(value.dtype) in ("torch.uint16", "torch.uint32"):
        value = value.long()  # torch does not implement `min` for these dtypes.
    if ignore is not None:
        value = value[value != ignore]
    if 0 in value.shape:
        return None
    for extreme in (value.min().item(), value.max().item()):
        if not low <= extreme < high:
            return str(extreme)
    return None


def get_type_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}".removeprefix("builtins.")


def find_type(name: str) -> type:
    """Find the type `name` among the imported modules. A stored spec never triggers an import."""
    if name == "NoneType":
        return type(None)
    parts = name.split(".") if "." in name else ["builtins", name]
    for module_part_count in range(len(parts) - 1, 0, -1):
        module = sys.modules.get(".".join(parts[:module_part_count]))
        candidate = functools.reduce(
            lambda owner, part: getattr(owner, "__dict__", {}).get(part),
            parts[module_part_count:],
            module,
        )
        if isinstance(candidate, type):
            return candidate
    raise create_bad_spec_error("a type whose module is imported", name)


def create_filled_array(
    framework: str, shape: tuple[int, ...], value: Any, dtype: str | None
) -> Any:
    import importlib

    library = importlib.import_module(
        "jax.numpy" if framework == "jax" else _FRAMEWORKS[framework][0]
    )
    if framework == "tf2":
        filled = library.fill(shape, value)
        return filled if dtype is None else library.cast(filled, dtype)
    return library.full(
        shape, value, dtype=getattr(library, dtype) if framework == "torch" and dtype else dtype
    )
