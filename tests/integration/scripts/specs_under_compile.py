"""Prints what each check does under `torch.compile`, for valid and for invalid batches."""

import json

import torch
from tokenmill.specs import SpecDict, TensorSpec, check_input_specs, check_output_specs
from torch._dynamo.testing import CompileCounter

FEATURES = TensorSpec("b, h", "float32", "torch", h=3)
SPEC = SpecDict({"x": FEATURES, "extra": {"mask": TensorSpec("b"), "step": int}}, tie=True)


class FiniteSpec(TensorSpec):
    def validate(self, data):
        super().validate(data)
        if data.isnan().any():
            raise ValueError("found NaN")


class Direct(torch.nn.Module):
    spec = SPEC

    def forward(self, batch):
        self.spec.validate(batch, exact_match=True)
        return batch["x"] * 2


class Input(torch.nn.Module):
    spec = SPEC

    @check_input_specs("spec", only_check_on_retry=False, cache=False, filter=True)
    def forward(self, batch):
        return batch["x"] * 2


class Retry(torch.nn.Module):
    spec = SPEC

    @check_input_specs("spec")
    def forward(self, batch):
        return batch["x"] @ (torch.eye(3) * 2)


class Output(torch.nn.Module):
    spec = FEATURES

    @check_output_specs("spec", cache=False)
    def forward(self, batch):
        return batch["x"] * 2


class Property(Input):
    @property
    def spec(self):
        return {"x": TensorSpec("b, h", torch.float32, h=3), "extra": ["mask"]}


class Range(Input):
    spec = SpecDict({"x": FEATURES.within(0, 2)})


class Subclass(Input):
    spec = SpecDict({"x": FiniteSpec("b, h", h=3)})


def create_batch(x, mask_size=None):
    return {"x": x, "extra": {"mask": torch.ones(mask_size or len(x)), "step": 1}}


def run_model(model, batch):
    try:
        return "passed" if torch.equal(model(batch), batch["x"] * 2) else "wrong result"
    except Exception as error:
        return f"{type(error).__name__}: {error}"


WRONG_SHAPE = create_batch(torch.ones(2, 4))
CASES = {
    "direct": (Direct, WRONG_SHAPE),
    "tie": (Direct, create_batch(torch.ones(2, 3), mask_size=5)),
    "extra_key": (Direct, create_batch(torch.ones(2, 3)) | {"other": 1}),
    "input": (Input, create_batch(torch.ones(2, 3, dtype=torch.float64))),
    "retry": (Retry, WRONG_SHAPE),
    "output": (Output, WRONG_SHAPE),
    "property": (Property, WRONG_SHAPE),
    "range": (Range, create_batch(torch.full((2, 3), 7.0))),
    "subclass": (Subclass, create_batch(torch.full((2, 3), torch.nan))),
}
results = {}
for name, (model_type, invalid_batch) in CASES.items():
    for fullgraph in False, True:
        torch.compiler.reset()
        counter = CompileCounter()
        backend = "aot_eager" if name == "range" else counter
        model = torch.compile(model_type(), backend=backend, fullgraph=fullgraph, dynamic=True)
        valid = [run_model(model, create_batch(torch.ones(size, 3))) for size in (2, 4)]
        results[f"{name}-{fullgraph}"] = {
            "valid": sorted(set(valid)),
            "graph_count": counter.frame_count,
            "invalid": run_model(model, invalid_batch),
            "valid_again": run_model(model, create_batch(torch.ones(2, 3))),
        }
print(json.dumps(results))
