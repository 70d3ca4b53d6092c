"""The private implementation of the `tokenizers` API."""
