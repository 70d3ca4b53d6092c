"""Specs, with NumPy. The integration tests cover the other frameworks."""

import collections
import pickle
import subprocess
import sys

import numpy as np
import pytest
import spec_cases
from tokenmill.specs import (
    Spec,
    SpecCheckingError,
    SpecDict,
    SpecError,
    TensorSpec,
    check_input_specs,
    check_output_specs,
    is_input_decorated,
    is_output_decorated,
)

IDS_SPEC = TensorSpec("b, t", np.int64)
COMPLEX_SPEC = SpecDict(
    {
        "ids": TensorSpec("b, t, 3, h", "int64", "np", h=4).within(0, 9, ignore=-100),
        "$odd": {"w": (int, type(None)), "any": None, "order": collections.OrderedDict},
        "low": TensorSpec("b").within(0.5),
    },
    tie=["b"],
)


def summarize_errors(errors):
    return [(error.kind, error.path) for error in errors]


@pytest.mark.parametrize(
    "case",
    [case for case in spec_cases.CASES if not spec_cases.needs_torch(case)],
    ids=lambda case: case["id"],
)
def test_json_case_gives_its_expected_result(case):
    assert spec_cases.run_case(case) == case["expected"]


def test_error_reports_expected_and_actual_values():
    with pytest.raises(
        ValueError, match=r"^a.ids: expected shape \(b, t\), found \(2,?\)$"
    ) as exception_info:
        SpecDict({"a": {"ids": IDS_SPEC}}).validate({"a": {"ids": np.zeros(2, np.int64)}})
    assert pickle.loads(pickle.dumps(exception_info.value)).path == ("a", "ids")
    with pytest.raises(SpecError, match=r"a.x: the key is missing.*the data has a.y, a.z, b$"):
        SpecDict([("a", "x")]).validate({"b": 1, "a": {"z": 1, "y": 2}})
    with pytest.raises(SpecError, match="expected int or float, found str"):
        SpecDict({"w": (int, float)}).validate({"w": ""})


def test_any_mapping_is_accepted_and_not_modified():
    data = collections.defaultdict(int, a=collections.ChainMap({"b": 1}))
    assert summarize_errors(SpecDict({"a": ["b"], "c": None}).mismatches(data)) == [
        ("missing_key", ("c",))
    ]
    assert list(data) == ["a"]
    assert summarize_errors(SpecDict(["a"]).mismatches([1])) == [("type", ())]
    data["self"] = data
    assert summarize_errors(SpecDict(["c"]).mismatches(data)) == [("missing_key", ("c",))]


def test_is_subset_returns_the_first_mismatched_key():
    spec = {"a": {"b": int}}
    assert SpecDict.is_subset(spec, {"a": {"b": 0, "c": "any"}}) == (True, None)
    assert SpecDict.is_subset(spec, {"a": {}}) == (False, "b")
    assert SpecDict.is_subset(spec, {"a": {"b": 1, "c": 1}}, exact_match=True) == (False, "c")


@pytest.mark.parametrize(
    "spec",
    [{"a": 5}, {1: None}, {"a": (int, "str")}, {"a": list[int]}, {"a": int, ("a", "b"): int}, "a"],
)
def test_invalid_leaf_is_rejected_at_construction(spec):
    with pytest.raises(SpecError) as exception_info:
        SpecDict(spec)
    assert exception_info.value.kind == "bad_spec"


@pytest.mark.parametrize("dtype", ["flaot32", "long", np.integer])
def test_unknown_dtype_is_rejected(dtype):
    with pytest.raises(SpecError, match="a dtype such as"):
        TensorSpec("b", dtype)


def test_mismatches_reports_all_tie_and_range_errors():
    spec = SpecDict(
        {
            "ids": IDS_SPEC.within(0, 50),
            "inner": {"mask": IDS_SPEC},
            "labels": IDS_SPEC.within(0, 50, ignore=-100),
        },
        tie=True,
    )
    valid_array = np.zeros((2, 5), np.int64)
    assert (
        spec.mismatches(
            {"ids": valid_array, "inner": {"mask": valid_array}, "labels": valid_array - 100}
        )
        == []
    )
    errors = spec.mismatches(
        {
            "ids": valid_array + 50,
            "inner": {"mask": valid_array[:, :4]},
            "labels": valid_array - 1.0,
            "x": 1,
        },
        exact_match=True,
    )
    assert summarize_errors(errors) == [
        ("range", ("ids",)),
        ("shape", ("inner", "mask")),
        ("dtype", ("labels",)),
        ("range", ("labels",)),
        ("unexpected_key", ("x",)),
    ]
    assert 't=5 as in "ids"' in str(errors[1])
    assert summarize_errors(TensorSpec("").within(0, 1).mismatches(np.float32("nan"))) == [
        ("range", ())
    ]


def test_spec_round_trips_through_json_and_pickle():
    assert (
        Spec.from_json(COMPLEX_SPEC.to_json())
        == COMPLEX_SPEC
        == pickle.loads(pickle.dumps(COMPLEX_SPEC))
    )
    assert SpecDict(dict(COMPLEX_SPEC)) != COMPLEX_SPEC
    assert COMPLEX_SPEC["$odd", "any"] is None
    assert COMPLEX_SPEC["ids"].shape == ("b", "t", 3, 4)
    assert TensorSpec("b", framework="np") != TensorSpec("b")
    with pytest.raises(SpecError, match="whose module is imported"):
        Spec.from_json('{"$type": "this.s"}')


def test_infer_makes_varying_dimensions_symbolic():
    batches = [{"ids": np.zeros((2, t, 3), np.int32), "meta": {"n": 1}} for t in (5, 6)]
    assert Spec.infer(batches[0])["ids"].shape == ("b", 5, 3)
    assert Spec.infer(*batches) == SpecDict(
        {"ids": TensorSpec("b, d1, 3", "int32", "np"), "meta": {"n": int}}
    )


@pytest.mark.parametrize(
    ("required", "kinds"),
    [
        ({"a": TensorSpec("x, 8", "int64").within(0, 100), "n": (int, str)}, []),
        (SpecDict({"a": TensorSpec("x, y"), "b": TensorSpec("x, z")}, tie=["x"]), []),
        (SpecDict({"a": TensorSpec("x, y"), "b": TensorSpec("x, y")}, tie=True), ["shape"]),
        ({"a": TensorSpec("4, t"), "b": TensorSpec("b, t", "int32")}, ["shape", "dtype"]),
        (
            {"a": TensorSpec("b, t").within(0, 99), "b": TensorSpec("b, t").within(0, 99)},
            ["range", "range"],
        ),
        (
            {"a": TensorSpec("b, t", framework="torch"), "n": str, "c": None},
            ["type", "type", "missing_key"],
        ),
    ],
)
def test_mismatches_with_compares_specs(required, kinds):
    provided = SpecDict(
        {"a": TensorSpec("b, t", "int64", t=8).within(0, 100), "b": TensorSpec("b, s"), "n": bool},
        tie=["b"],
    )
    assert [error.kind for error in SpecDict(required).mismatches_with(provided)] == kinds


class Model:
    needs = SpecDict(["x"])
    call_count = 0

    @check_input_specs("needs")
    @check_output_specs("needs")
    def forward(self, data, scale=1):
        self.call_count += 1
        return {"x": data["x"] * scale}

    @check_input_specs("needs", filter=True)
    def list_filtered_keys(self, data):
        return list(data)

    @check_input_specs("needs", only_check_on_retry=False, cache=False)
    def list_keywords(self, **batch):
        return list(batch)

    @check_input_specs("absent")
    def use_absent_spec(self, data):
        return data


def test_decorators_check_and_filter_method_arguments():
    model = Model()
    assert model.forward({"x": 2}, 3) == model.forward(data={"x": 6}) == {"x": 6}
    with pytest.raises(
        SpecCheckingError, match=r"input of Model.forward does not fit needs: x: the key is missing"
    ) as exception_info:
        model.forward({})
    assert isinstance(exception_info.value.__cause__, KeyError)
    assert model.call_count == 3
    assert model.list_filtered_keys({"x": 1, "y": 2}) == ["x"]
    assert model.list_keywords(x=1) == ["x"]
    with pytest.raises(SpecCheckingError, match="x: the key is missing"):
        model.list_keywords(y=1)
    with pytest.raises(SpecCheckingError, match="absent"):
        model.use_absent_spec({})
    assert (
        is_input_decorated(model.forward),
        is_output_decorated(model.forward),
        is_output_decorated(Model.list_filtered_keys),
    ) == (True, True, False)


def test_no_framework_is_imported():
    script = (
        "import sys, tokenmill.specs as s; s.TensorSpec('b', framework='torch').mismatches(1);"
        "sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
