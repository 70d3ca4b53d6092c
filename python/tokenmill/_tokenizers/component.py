"""The base classes of the five kinds of tokenizer component.

The core's components are immutable. Setting an option builds a new native component, and notifies
the tokenizers and sequences that contain this object.
"""

from __future__ import annotations

import json
import weakref
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar, overload

from tokenmill._tokenizers.representation import format_repr
from tokenmill._util.json_conversion import convert_component_option

if TYPE_CHECKING:
    from collections.abc import Iterable

    from typing_extensions import Self

Value = TypeVar("Value")
Child = TypeVar("Child", bound="Component")


class Parent(Protocol):
    """A tokenizer or a sequence that must be rebuilt when a child component changes."""

    def _rebuild_from_children(self) -> None: ...


class Component:
    """A subclass is named after its `type` in tokenizer.json, unless it defines `_type`."""

    _native_class: ClassVar[Any]
    # The built-in classes of this kind of component, by their `type` in tokenizer.json.
    _classes: ClassVar[dict[str, Any]]
    _type: ClassVar[str]
    _native: Any
    _parents: weakref.WeakSet[Parent]
    # A cache of the parsed config, without the large `vocab` and `merges`.
    _options: dict[str, Any] | None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "_native_class" in vars(cls):
            cls._classes = {}
        elif hasattr(cls, "_classes") and cls.__module__.startswith("tokenmill."):
            cls._type = vars(cls).get("_type", cls.__name__)
            cls._classes[cls._type] = cls

    def __new__(cls, *_: Any, **__: Any) -> Self:
        self = super().__new__(cls)
        self._parents = weakref.WeakSet()
        self._options = None
        return self

    def __init__(self) -> None:
        if not hasattr(self, "_type"):
            raise TypeError(f"{type(self).__name__} is a base class; use one of its subclasses")
        self._configure()

    def _configure(self, **options: Any) -> None:
        self._load(
            json.dumps(
                options | {"type": self._type}, default=convert_component_option, allow_nan=False
            )
        )

    def _load(self, text: str) -> None:
        self._set_native(self._native_class.from_json(text, type(self).__name__))

    def _set_native(self, native: Any) -> None:
        self._replace_native(native)

    def _replace_native(self, native: Any) -> None:
        """Store `native` and rebuild the parents. Unlike `_set_native`, this is not overridden."""
        self._native, self._options = native, None
        for parent in list(self._parents):
            parent._rebuild_from_children()

    def _get_config(self) -> dict[str, Any]:
        config: dict[str, Any] = json.loads(self._native.to_json())
        return config

    def _get_option(self, key: str) -> Any:
        if self._options is None:
            self._options = self._get_config() | {"vocab": None, "merges": None}
        return self._options.get(key)

    @classmethod
    def _wrap(cls, native: Any, name: str | None = None) -> Self:
        component_class = cls._classes[name or json.loads(native.to_json())["type"]]
        self: Self = component_class.__new__(component_class)
        self._set_native(native)
        return self

    @classmethod
    def _wrap_custom(cls, native: Any) -> Self:
        """Wrap `native` in `cls` without serializing it, which a custom component cannot do."""
        self = cls.__new__(cls)
        self._native = native
        return self

    @classmethod
    def _coerce(cls, component: object) -> Self:
        """Return `component`, converted if it comes from Hugging Face `tokenizers`."""
        base_class = next(ancestor for ancestor in cls.__mro__ if "_native_class" in vars(ancestor))
        if isinstance(component, base_class):
            return component  # type: ignore[return-value]
        if not any(
            ancestor.__name__ == base_class.__name__ for ancestor in type(component).__mro__
        ):
            raise TypeError(f"expected a {base_class.__name__}, found {type(component).__name__}")
        try:
            state = dump_hugging_face_json(component)
        except Exception as error:  # `tokenizers` raises no more specific type.
            raise TypeError(
                f"a custom {base_class.__name__} must be wrapped by"
                f" tokenmill's {base_class.__name__}.custom"
            ) from error
        return cls._wrap(
            cls._native_class.from_json(state, base_class.__name__), type(component).__name__
        )

    def __getstate__(self) -> bytes:
        return str(self._native.to_json()).encode()

    def __setstate__(self, state: bytes) -> None:
        self._load(state.decode())

    def __deepcopy__(self, memo: object) -> Self:
        return self._wrap_custom(self._native)

    def __repr__(self) -> str:
        return format_repr(self.__getstate__, type(self).__name__, limit=100)

    def __str__(self) -> str:
        return format_repr(self.__getstate__, type(self).__name__, limit=5)


def dump_hugging_face_json(hugging_face_object: Any) -> str:
    """Return the JSON of a `tokenizers` object, marked so that its Unigram scores load exactly."""
    prefix = '{"type":"Unigram",'
    return str(hugging_face_object.__getstate__().decode()).replace(
        prefix, prefix + '"exact_scores":true,'
    )


class Option(Generic[Value]):
    """A descriptor for a key of the component's JSON. `key` defaults to the attribute's name."""

    def __init__(self, key: str | None = None) -> None:
        self._key = key or ""

    def __set_name__(self, owner: type, name: str) -> None:
        self._key = self._key or name

    def read(self, stored: Any) -> Value:
        value: Value = stored
        return value

    def write(self, value: Value) -> Any:
        return value

    @overload
    def __get__(self, component: None, owner: type) -> Self: ...
    @overload
    def __get__(self, component: Component, owner: type) -> Value: ...
    def __get__(self, component: Component | None, owner: type) -> Self | Value:
        return self if component is None else self.read(component._get_option(self._key))

    def __set__(self, component: Component, value: Value) -> None:
        component._configure(**component._get_config() | {self._key: self.write(value)})


class SequenceOf(Component, Generic[Child]):
    """Applies its child components in order. Each child can be read and replaced by index."""

    _children_key: ClassVar[str]
    _flattens_nested: ClassVar[bool] = True
    _children: list[Child]

    def _set_children(self, children: Iterable[object]) -> None:
        flattened: list[Any] = []
        for child in map(self._coerce, children):
            flattened += (
                child._children
                if self._flattens_nested and isinstance(child, SequenceOf)
                else [child]
            )
        self._attach_children(flattened)
        self._rebuild_from_children()

    def _attach_children(self, children: list[Any]) -> None:
        self._children = children
        for child in children:
            child._parents.add(self)

    def _rebuild_from_children(self) -> None:
        self._replace_native(
            self._native_class.from_sequence([child._native for child in self._children])
        )

    def _set_native(self, native: Any) -> None:
        configs = json.loads(native.to_json())[self._children_key]
        load = self._native_class.from_json
        self._attach_children(
            [self._wrap(load(json.dumps(config), "Sequence"), config["type"]) for config in configs]
        )
        self._replace_native(native)

    def __len__(self) -> int:
        return len(self._children)

    def __getitem__(self, index: int) -> Child:
        return self._children[index]

    def __setitem__(self, index: int, child: Child) -> None:
        children = list(self._children)
        children[index] = child
        self._set_children(children)

    def __deepcopy__(self, memo: object) -> Self:
        copy = super().__deepcopy__(memo)
        copy._attach_children([child.__deepcopy__(memo) for child in self._children])
        return copy


def get_method(component: object, *names: str) -> Any:
    """Return the first method in `names` that `component` has, or raise TypeError."""
    for name in names:
        if callable(method := getattr(component, name, None)):
            return method
    raise TypeError(f"{type(component).__name__} needs a method {' or '.join(names)}")
