"""Leaf utilities, which import only `_core`, `errors` and each other."""
