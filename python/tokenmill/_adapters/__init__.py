"""Adapters to other libraries: Arrow, fsspec, Jinja, Ray, tokenizers and torch."""
