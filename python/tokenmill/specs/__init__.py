"""Specs of the keys, types and shapes of a batch, and checks against them."""

from tokenmill.errors import SpecCheckingError, SpecError
from tokenmill.specs._decorators import (
    check_input_specs,
    check_output_specs,
    is_input_decorated,
    is_output_decorated,
)
from tokenmill.specs._kinds import Spec, SpecDict, TensorSpec, TypeSpec, as_spec

__all__ = [
    "Spec",
    "SpecCheckingError",
    "SpecDict",
    "SpecError",
    "TensorSpec",
    "TypeSpec",
    "as_spec",
    "check_input_specs",
    "check_output_specs",
    "is_input_decorated",
    "is_output_decorated",
]
