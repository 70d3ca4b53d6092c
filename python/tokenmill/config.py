"""Documented configs: YAML in which each field has a comment above it and a blank line after it.

Each function takes the text of any YAML file, and a name for it in messages. Text that is not YAML,
or that repeats a key, raises `YamlError`.
"""

from tokenmill import _core
from tokenmill.errors import YamlError

__all__ = ["YamlError", "docs", "fix", "lint"]


def lint(text: str | bytes, name: str = "config") -> list[str]:
    """Return a message for each violation, sorted by line and then by rule."""
    return _core.lint_config(text, name)


def fix(text: str | bytes, name: str = "config") -> str:
    """Move comments up and add blank lines. All comments and values are preserved."""
    return _core.fix_config(text, name)


def docs(text: str | bytes, name: str = "config") -> str:
    """Return a Markdown page of the fields, with their values and comments."""
    return _core.document_config(text, name)
