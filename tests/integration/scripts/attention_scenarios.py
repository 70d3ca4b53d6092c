"""Scenarios that compare packed logits with those of each document alone."""

import itertools

import torch
import transformers.modeling_flash_attention_utils as flash_utils
from scenarios import create_model, register_scenario


def attend(q, k, v, softmax_scale=None, causal=False):
    """Compute `flash_attn_func`, whose tensors are [batch, length, head, channel]."""
    q, k, v = (tensor.transpose(-3, -2) for tensor in (q, k, v))
    output = torch.nn.functional.scaled_dot_product_attention(
        q, k, v, is_causal=causal, scale=softmax_scale
    )
    return output.transpose(-3, -2)


def attend_variable_length(
    q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, softmax_scale, causal
):
    """Compute `flash_attn_varlen_func`, and check the preconditions of its kernel."""
    assert cu_seqlens_q.dtype == torch.int32
    assert torch.equal(cu_seqlens_q, cu_seqlens_k)
    assert (cu_seqlens_q[0], cu_seqlens_q[-1]) == (0, len(q))
    assert min(max_seqlen_q, max_seqlen_k) >= cu_seqlens_q.diff().max()
    ranges = [slice(*pair) for pair in itertools.pairwise(cu_seqlens_q.tolist())]
    return torch.cat([attend(q[rows], k[rows], v[rows], softmax_scale, causal) for rows in ranges])


def create_attention_model(implementation):
    """Return a model. Flash attention runs transformers' code around the functions above."""
    model = create_model()
    model.config._attn_implementation = implementation
    flash_utils._lazy_imports = lambda *arguments, **options: (
        attend,
        attend_variable_length,
        None,
        flash_utils._pad_input,
        flash_utils._unpad_input,
    )
    return model


@torch.no_grad()
def measure_leak(model, batch, positions):
    """Return the largest difference between the logits of `batch` and of its documents alone."""
    logits = model(**batch).logits.flatten(0, 1)
    starts = (positions.flatten() == 0).nonzero().flatten().tolist()
    reference = create_model()
    documents = batch["input_ids"].flatten().tensor_split(starts[1:])
    expected = torch.cat([reference(ids[None]).logits[0] for ids in documents])
    return (logits - expected).abs().max().item()


@register_scenario()
def isolate_documents(context):
    result = {}
    for implementation in ("eager", "sdpa", "flex_attention", "flash_attention_2"):
        model = create_attention_model(implementation)
        for name, options in {
            "concat": {"batch_size": 3},
            "one_row": {"batch_size": 1},
            "best_fit": {"batch_size": 3, "packing": "best_fit"},
            "padding_free": {"batch_size": 3, "packing": "best_fit", "padding_free": True},
        }.items():
            loader = context.create_loader(length=128, **options)
            batch = loader[0]
            loader.spec.validate(batch, exact_match=True)
            assert (batch["position_ids"][:, 1:] == 0).any()
            # Without compilation, flex attention needs no C++ compiler.
            with torch.compiler.set_stance("force_eager"):
                leak = measure_leak(model, batch, batch["position_ids"])
            result[f"{implementation}-{name}"] = leak
    control = {key: batch[key] for key in ("input_ids", "position_ids")}
    return result, measure_leak(create_model(), control, batch["position_ids"])
