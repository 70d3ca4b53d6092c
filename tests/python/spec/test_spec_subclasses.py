"""RLlib compatibility: `SpecDict.is_subset`, and spec subclasses that override `validate`."""

import copy
import pickle

import numpy as np
import pytest
from tokenmill.specs import (
    Spec,
    SpecCheckingError,
    SpecDict,
    SpecError,
    TensorSpec,
    check_input_specs,
    check_output_specs,
)

ONES, NANS = np.ones(2), np.full(2, np.nan)


class FiniteSpec(TensorSpec):
    def validate(self, data):
        super().validate(data)
        if np.isnan(data).any():
            raise ValueError("found NaN")


class OptionalSpec(TensorSpec):
    def validate(self, data):
        if data is not None:
            super().validate(data)


class MinimumSpec(Spec):
    def __init__(self, minimum):
        self.minimum = minimum

    def validate(self, data):
        if data < self.minimum:
            raise ValueError(f"below {self.minimum}")


class OrderedSpec(SpecDict):
    def validate(self, data, exact_match=False):
        if errors := self.mismatches(data, exact_match):
            raise errors[0]
        if data["low"] > data["high"]:
            raise ValueError("low is above high")


def list_errors(spec, data, exact_match=False):
    return [(".".join(error.path), error.kind) for error in spec.mismatches(data, exact_match)]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda spec: {"a": {"b": spec}},
        lambda spec: {("a", "b"): spec},
        lambda spec: {"a": SpecDict({"b": spec})},
        lambda spec: SpecDict({"a": {"b": spec}}),
        lambda spec: {"a": SpecDict({"a": {"b": spec}})["a"]},
        lambda spec: {"a": {"b": spec.append(TensorSpec("t")).rdrop(1)}},
        lambda spec: copy.deepcopy(SpecDict({"a": {"b": spec}})),
        lambda spec: pickle.loads(pickle.dumps(SpecDict({"a": {"b": spec}}))),
    ],
)
def test_an_override_runs_at_any_depth(wrap):
    spec = SpecDict(wrap(FiniteSpec("n")))
    spec.validate({"a": {"b": ONES}})
    with pytest.raises(SpecError, match=r"^a\.b: found NaN$"):
        spec.validate({"a": {"b": NANS}})
    assert list_errors(spec, {"a": {"b": "text"}}) == [("a.b", "type")]
    assert list_errors(spec, {"a": {}}) == [("a.b", "missing_key")]


def test_mismatches_are_in_spec_order():
    spec = SpecDict({"a": int, "b": MinimumSpec(3), "c": int, "d": FiniteSpec("n")})
    assert list_errors(spec, {"e": 0, "d": NANS, "c": "", "b": 2, "a": ""}, exact_match=True) == [
        ("a", "type"),
        ("b", "custom"),
        ("c", "type"),
        ("d", "custom"),
        ("e", "unexpected_key"),
    ]
    with pytest.raises(SpecError, match=r"^a: "):
        spec.validate({"a": "", "b": "not comparable"})
    assert list_errors(MinimumSpec(3), 2) == [("", "custom")]


def test_an_override_may_accept_more_values_and_its_dimensions_stay_tied():
    spec = SpecDict({"a": TensorSpec("n"), "b": OptionalSpec("n")}, tie=True)
    assert list_errors(spec, {"a": ONES, "b": None}) == []
    assert list_errors(spec, {"a": ONES, "b": np.ones(3)}) == [("b", "shape")]


def test_spec_dict_subclass_override_runs_nested_and_standalone():
    spec = SpecDict({"range": OrderedSpec({"low": int, "high": int})})
    assert list_errors(spec, {"range": {"low": 1, "high": 2}}) == []
    assert list_errors(spec, {"range": {"low": 3, "high": 2}}) == [("range", "custom")]
    assert list_errors(spec, {"range": {"low": 3}}) == [("range.high", "missing_key")]
    assert list_errors(spec["range"], {"low": 3, "high": 2}) == [("", "custom")]


def test_override_survives_pickling_and_prevents_json_export():
    spec = SpecDict({"a": MinimumSpec(3)})
    assert pickle.loads(pickle.dumps(spec)) == spec != SpecDict({"a": MinimumSpec(4)})
    assert FiniteSpec("n") != TensorSpec("n")
    with pytest.raises(SpecError, match="MinimumSpec"):
        spec.to_json()


@pytest.mark.parametrize(
    "decorator", [check_input_specs("spec", only_check_on_retry=False), check_output_specs("spec")]
)
@pytest.mark.parametrize("wrap", [lambda value: value, lambda value: {"a": value}])
def test_decorators_report_the_error_of_an_override(decorator, wrap):
    class Model:
        spec = wrap(FiniteSpec("n"))
        forward = decorator(lambda _, batch: batch)

    Model().forward(wrap(ONES))
    with pytest.raises(SpecCheckingError, match="found NaN"):
        Model().forward(wrap(NANS))


@pytest.mark.parametrize(
    ("spec", "value"),
    [(int, "x"), (TensorSpec("3"), ONES), (FiniteSpec("n"), NANS), ({"b": int}, {"b": "x"})],
)
def test_is_subset_raises_for_a_wrong_value(spec, value):
    with pytest.raises(SpecError, match=r"^a"):
        SpecDict.is_subset({"a": spec}, {"a": value})
    assert SpecDict.is_subset({"first": None, "a": spec}, {"a": value}) == (False, "first")


def test_is_subset_reports_the_key_of_a_value_that_is_not_a_mapping():
    assert SpecDict.is_subset({"a": {"b": int}}, {"a": 1}) == (False, "a")


def test_an_override_is_never_discarded():
    class PositiveSpecDict(SpecDict):
        def validate(self, data):
            if data["a"] <= 0:
                raise ValueError("not positive")

    spec = PositiveSpecDict({"a": int})
    with pytest.raises(SpecError, match="PositiveSpecDict"):
        SpecDict(spec)
    with pytest.raises(ValueError, match="not positive"):
        PositiveSpecDict(spec).validate({"a": 0})
    with pytest.raises(SpecError, match="FiniteSpec"):
        TensorSpec("b").append(FiniteSpec("t"))
    with pytest.raises(ValueError, match="found NaN"):
        FiniteSpec("b").append(FiniteSpec("t")).validate(NANS[None])
