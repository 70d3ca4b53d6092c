"""Runs the cases of cases/specs.json.

This module does not import pytest, so that it also runs in the environment that has torch.
"""

import builtins
import contextlib
import json
from pathlib import Path

import numpy as np
from tokenmill.specs import (
    SpecCheckingError,
    SpecError,
    TensorSpec,
    as_spec,
    check_input_specs,
    check_output_specs,
)

CASES = json.loads((Path(__file__).parents[1] / "cases/specs.json").read_text())


def needs_torch(case):
    return '"torch"' in json.dumps(case)


def parse_spec(serialized):
    if serialized is None:
        return None
    if "$tensor" in serialized:
        return TensorSpec(
            serialized["$tensor"],
            serialized.get("dtype"),
            serialized.get("framework"),
            **serialized.get("dims", {}),
        )
    if "$type" in serialized:
        names = serialized["$type"]
        return (
            getattr(builtins, names)
            if isinstance(names, str)
            else tuple(getattr(builtins, name) for name in names)
        )
    if "$keys" in serialized:
        return [key if isinstance(key, str) else tuple(key) for key in serialized["$keys"]]
    return {key: parse_spec(value) for key, value in serialized.items()}


def parse_data(serialized):
    if not isinstance(serialized, dict):
        return serialized
    if "$array" not in serialized:
        return {key: parse_data(value) for key, value in serialized.items()}
    array = np.zeros(serialized["$array"], serialized["dtype"])
    return (
        __import__("torch").from_numpy(array) if serialized.get("framework") == "torch" else array
    )


def describe_spec(spec):
    return {"shape": list(spec.shape), "full_shape": list(spec.full_shape)}


def run_derive(arguments):
    spec = parse_spec(arguments["spec"])
    return describe_spec(
        spec.rdrop(arguments["rdrop"])
        if "rdrop" in arguments
        else spec.append(parse_spec(arguments["append"]))
    )


def run_fill(arguments):
    array = parse_spec(arguments["spec"]).fill(arguments["value"])
    return {"dtype": array.dtype.name, "values": array.tolist()}


def run_decorate(arguments):
    """Return the outcome of each call of a decorated method: "ok", "spec_error" or "own_error".

    "own_error" means that the method's own exception propagated. The key "boom" triggers it.
    """
    decorator = check_input_specs if arguments["check"] == "input" else check_output_specs

    class Model:
        spec = parse_spec(arguments["spec"])

        @decorator("spec", **arguments["options"])
        def forward(self, data):
            if "boom" in data:
                raise ZeroDivisionError
            return data

    model, outcomes = Model(), []
    for call in arguments["calls"]:
        outcomes.append("own_error")
        with contextlib.suppress(ZeroDivisionError):
            try:
                model.forward(parse_data(call))
                outcomes[-1] = "ok"
            except SpecCheckingError:
                outcomes[-1] = "spec_error"
    return outcomes


def capture_outcome(operation, arguments):
    try:
        return operation(arguments)
    except SpecError as error:
        return {"error": error.kind} | (
            {} if error.kind == "bad_spec" else {"path": list(error.path)}
        )


def run_case(case):
    case_input = case["input"]
    if case["op"] == "validate":
        spec = as_spec(parse_spec(case_input["spec"]))
        return [
            capture_outcome(
                lambda data: spec.validate(parse_data(data), case_input["exact_match"]) or "ok",
                item,
            )
            for item in case_input["data"]
        ]
    operations = {
        "describe": lambda item: describe_spec(parse_spec(item)),
        "derive": run_derive,
        "fill": run_fill,
        "decorate": run_decorate,
    }
    return [capture_outcome(operations[case["op"]], item) for item in case_input]
