"""Specs on JAX and TensorFlow values."""

import subprocess
import sys

import pytest

SCRIPT = """
import sys
from tokenmill.specs import Spec, TensorSpec

name = sys.argv[1]
spec = TensorSpec("b, h", "int32", name, h=3)
value = spec.fill(7)

def get_mismatch_kinds(spec, value):
    return [error.kind for error in spec.mismatches(value)]

assert get_mismatch_kinds(spec.within(0, 8), value) == []
assert get_mismatch_kinds(spec.within(0, 7), value) == ["range"]
assert get_mismatch_kinds(TensorSpec("b, 4", "float32"), value) == ["shape", "dtype"]
assert get_mismatch_kinds(TensorSpec("b, h", framework="np"), value) == ["type"]
assert Spec.infer(value) == spec
assert get_mismatch_kinds(TensorSpec("b, h", value.dtype), value) == []

def check_traced(value):
    assert get_mismatch_kinds(spec, value) == []
    return value

if name == "jax":
    sys.modules["jax"].jit(check_traced)(value)
else:
    tf = sys.modules["tensorflow"]
    tf.function(check_traced, input_signature=[tf.TensorSpec([None, None], tf.int32)])(value)
    check_traced(tf.Variable(value))
"""


@pytest.mark.parametrize("framework", ["jax", "tf2"])
def test_specs_check_concrete_and_traced_tensors(framework):
    assert subprocess.run([sys.executable, "-c", SCRIPT, framework], check=False).returncode == 0
