"""Escaping of users' text for a terminal."""

import re


def escape_unprintable(text: str) -> str:
    """Return `text` with each unprintable character, except newline and tab, escaped."""
    unprintable = "".join(
        character for character in set(text) - {"\n", "\t"} if not character.isprintable()
    )
    if not unprintable:
        return text
    return re.sub(f"[{re.escape(unprintable)}]", lambda match: ascii(match[0])[1:-1], text)
