"""Specs in a `forward` under `torch.compile`."""

from pathlib import Path

import pytest
from support import run_consumer

EXPECTED_ERRORS = {
    "direct": "SpecError: x: expected shape (b, h=3), found (2, 4)",
    "tie": 'SpecError: extra.mask: expected shape (b) with b=2 as in "x", found (5)',
    "extra_key": "SpecError: other: expected no such key",
    "input": "SpecCheckingError: input of Input.forward does not fit spec: x: expected dtype",
    "retry": "SpecCheckingError: input of Retry.forward does not fit spec: x: expected shape",
    "output": "SpecCheckingError: output of Output.forward does not fit spec: expected shape",
    "property": "SpecCheckingError: input of Property.forward does not fit spec: x: expected shape",
    "range": "SpecCheckingError: input of Range.forward does not fit spec: x: expected values in",
    "subclass": "SpecCheckingError: input of Subclass.forward does not fit spec: x: found NaN",
}


@pytest.fixture(scope="module")
def results():
    """Return the result of each case under the key "NAME-FULLGRAPH", such as "direct-True"."""
    return run_consumer(Path(__file__).parent / "scripts/specs_under_compile.py")


@pytest.mark.parametrize("name", EXPECTED_ERRORS)
def test_valid_data_passes_and_invalid_data_is_reported(results, name):
    result = results[f"{name}-False"]
    assert result["valid"] == [result["valid_again"]] == ["passed"]
    assert result["invalid"].startswith(EXPECTED_ERRORS[name])


# A branch on a tensor's values, as in the subclass, cannot be part of one graph.
@pytest.mark.parametrize("name", sorted(EXPECTED_ERRORS.keys() - {"subclass"}))
def test_checks_fit_in_one_graph_for_every_batch_size(results, name):
    result = results[f"{name}-True"]
    assert result["valid"] == [result["valid_again"]] == ["passed"]
    assert result["graph_count"] <= 1
    assert result["invalid"].startswith(EXPECTED_ERRORS[name] if name == "range" else "Unsupported")
