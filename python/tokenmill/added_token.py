"""Tokens that are matched in the text before the model runs."""

from typing import Any


class AddedToken:
    """A token to add to a tokenizer.

    With `single_word`, the token matches only where no word character is adjacent. `lstrip` and
    `rstrip` include the whitespace on that side in the match. With `normalized`, the token is
    matched in the normalized text; the default is `not special`. Decoding can skip special tokens.
    """

    def __init__(
        self,
        content: str | None = None,
        single_word: bool = False,
        lstrip: bool = False,
        rstrip: bool = False,
        normalized: bool | None = None,
        special: bool = False,
    ) -> None:
        self.content = content or ""
        self.single_word = single_word
        self.lstrip = lstrip
        self.rstrip = rstrip
        self._normalized = normalized
        self.special = special

    @property
    def normalized(self) -> bool:
        return not self.special if self._normalized is None else self._normalized

    @normalized.setter
    def normalized(self, value: bool) -> None:
        self._normalized = value

    def __getstate__(self) -> dict[str, Any]:
        keys = "content", "single_word", "lstrip", "rstrip", "normalized", "special"
        return {key: getattr(self, key) for key in keys}

    def __setstate__(self, state: dict[str, Any]) -> None:
        AddedToken.__init__(self, **state)

    def __eq__(self, other: Any) -> bool:
        return _is_token(other) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(self.content)

    def __str__(self) -> str:
        return self.content

    def __repr__(self) -> str:
        keys = "rstrip", "lstrip", "single_word", "normalized", "special"
        flags = ", ".join(f"{key}={getattr(self, key)}" for key in keys)
        return f'AddedToken("{self.content}", {flags})'


def _is_token(value: object) -> bool:
    """Return whether `value` is an `AddedToken` of tokenmill or of Hugging Face."""
    return isinstance(value, AddedToken) or type(value).__name__ == "AddedToken"


def get_token_state(token: Any, special: bool) -> dict[str, Any]:
    """Return the JSON object of a string or an added token. `special` marks it as special."""
    if isinstance(token, str):
        token = AddedToken(token)
    elif not _is_token(token):
        raise TypeError(f"expected str or AddedToken, found {type(token).__name__}")
    # Setting the flag on the token itself also changes the default of `normalized`.
    token.special = token.special or special
    return {
        key: value if key == "content" else bool(value)
        for key, value in token.__getstate__().items()
    }
