"""Vocabularies and sequences for translation and language models, with the ids of OpenNMT."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tokenmill import _core
from tokenmill._util.json_conversion import encode_keywords, to_json_compatible
from tokenmill._util.messages import warn
from tokenmill.errors import UsageError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tokenmill.specs import SpecDict

StrPath = str | os.PathLike[str]
_NON_SETTING_KEYS = ("format", "version", "src", "tgt", "src_feats", "extra_specials")


class Fields:
    """A model's vocabularies and sequence settings. See docs/translation.md."""

    def __init__(self, native: _core.Fields) -> None:
        self._native = native
        self.vocabs: dict[str, _core.Vocab] = native.get_vocabs()

    @classmethod
    def build(cls, *, checkpoint: Mapping[str, Any] | None = None, **options: Any) -> Fields:
        """Build from vocabulary files by OpenNMT's `options`, or load `checkpoint["vocab"]`."""
        restored = cls._from_checkpoint(checkpoint)
        if restored is None:
            return cls(_core.Fields.build(encode_keywords(**options)))
        if "transforms" in options and (
            warning := restored._native.compare_transforms(options["transforms"])
        ):
            warn(warning)
        return restored

    @classmethod
    def load(
        cls, path: StrPath | None = None, checkpoint: Mapping[str, Any] | None = None
    ) -> Fields:
        """Load the `vocab` of `checkpoint` if it has one, or else load `path`.

        `path` is a dataset, a file from `save`, or a vocabulary file from eole.
        """
        if restored := cls._from_checkpoint(checkpoint):
            return restored
        if path is None:
            raise UsageError("set `path`, or pass a `checkpoint` that has a vocab")
        return cls(_core.Fields.load(path))

    @classmethod
    def _from_checkpoint(cls, checkpoint: Mapping[str, Any] | None) -> Fields | None:
        if checkpoint is None or (stored := checkpoint.get("vocab")) is None:
            return None
        # OpenNMT-py stores the transforms in its options.
        transforms = getattr(checkpoint.get("opt"), "_all_transform", None)
        if transforms is not None and isinstance(stored, Mapping):
            stored = {"transforms": sorted(transforms), **stored}
        return cls.from_dict(stored)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Fields:
        """Load the result of `to_dict`, or the token lists of OpenNMT-py 3 or eole."""
        return cls(_core.Fields.from_json(json.dumps(stored, default=to_json_compatible)))

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, to keep as a checkpoint's `vocab`."""
        return dict(json.loads(self._native.to_json()))

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        existed = os.path.exists(path)
        self._native.save(path, overwrite)
        if existed:
            warn(f"{os.fspath(path)} was overwritten")

    def update_vocab(self, **options: Any) -> tuple[Fields, dict[str, NDArray[Any]]]:
        """Return new fields, built from vocabulary files with these settings and `options`.

        Also return an array for each vocabulary that both the old and the new fields have. The
        array maps each new id to the token's old id, or to -1 for a new token.
        """
        stored = self.to_dict()
        settings = {key: value for key, value in stored.items() if key not in _NON_SETTING_KEYS}
        for side in ("src", "tgt"):
            vocab = self.vocabs[side]
            settings[f"{side}_specials"] = [
                value for value in stored["extra_specials"] if value in vocab
            ]
        updated = Fields.build(**settings | options)
        shared = [name for name in updated.vocabs if name in self.vocabs]
        return updated, {
            name: updated.vocabs[name].map_ids_to(self.vocabs[name]) for name in shared
        }

    @functools.cached_property
    def spec(self) -> SpecDict:
        """The spec that a batch with targets matches."""
        from tokenmill.specs import Spec

        spec: SpecDict = Spec.from_json(self._native.get_spec_json())
        return spec

    def encode(self, examples: Iterable[str | Mapping[str, Any]]) -> dict[str, Any]:
        """Return one padded batch. An example is a line, or has src, tgt, src_feats and align."""
        return self._native.encode(examples)

    def decode(self, ids: Any, copy_vocab: Sequence[str] = ()) -> list[str]:
        """Return the words of one row of predicted ids.

        An id past the end of the target vocabulary selects a source word from `copy_vocab`.
        """
        return self._native.decode(ids, copy_vocab)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fields.from_dict, (self.to_dict(),)
