"""Print the results of the spec cases, and the mismatches that specs find in torch tensors.

"meta_device" is for tensors on the meta device, "dtypes" lists the unquantized dtypes that fail to
match themselves, and "sparse_or_autograd" is for a sparse tensor, a tensor with gradients and a
parameter.
"""

import json
import sys

import torch
from tokenmill.specs import TensorSpec

sys.path.insert(0, sys.argv[1])
import spec_cases

spec = TensorSpec("b, h", torch.bfloat16, "torch", h=4)
print(
    json.dumps(
        {
            "cases": [spec_cases.run_case(case) for case in spec_cases.CASES],
            "meta_device": [
                error.kind
                for h in (4, 5)
                for error in spec.mismatches(torch.empty(9, h, dtype=torch.bfloat16, device="meta"))
            ],
            "dtypes": [
                str(dtype)
                for dtype in vars(torch).values()
                if isinstance(dtype, torch.dtype)
                and "torch.q" not in str(dtype)
                and TensorSpec("2, 3", dtype).mismatches(torch.empty(3, 2, dtype=dtype).T)
            ],
            "sparse_or_autograd": [
                error.kind
                for tensor in (
                    torch.ones(1, 4).to_sparse(),
                    torch.ones(1, 4, requires_grad=True),
                    torch.nn.Parameter(torch.ones(1, 4)),
                )
                for error in spec.mismatches(tensor)
            ],
            "range": [error.kind for error in spec.within(0, 2).mismatches(spec.fill(2))],
        }
    )
)
