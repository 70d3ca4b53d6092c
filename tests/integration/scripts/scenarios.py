"""Runs training scenarios in forked processes, which share one import of the slow libraries.

A scenario is a function of a `Context`. Its processes get fresh copies of the trainers' global
state, and several of them communicate over gloo on loopback.
"""

import dataclasses
import json
import os
import sys
import tempfile
import traceback
from pathlib import Path

import tokenmill
import torch
import torch.multiprocessing

SCENARIOS = {}


@dataclasses.dataclass
class Context:
    data_path: str
    directory: Path
    rank: int
    process_count: int

    def create_loader(self, **options):
        defaults = {"length": 16, "batch_size": 2, "framework": "torch"}
        return tokenmill.Loader(self.data_path, **defaults | options)

    def init_process_group(self):
        if self.process_count > 1 and not torch.distributed.is_initialized():
            store = f"file://{self.directory}/store"
            torch.distributed.init_process_group(
                "gloo", init_method=store, rank=self.rank, world_size=self.process_count
            )


def register_scenario(*process_counts):
    """Run the function once for each process count, with the result named `FUNCTION-COUNT`."""

    def register(function):
        for process_count in process_counts or (1,):
            SCENARIOS[f"{function.__name__}-{process_count}"] = function, process_count
        return function

    return register


def create_model(**options):
    """Return a tiny Llama with the same weights in each call, and a default config."""
    import transformers

    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=tokenmill.Dataset(sys.argv[1]).tokenizer().get_vocab_size(),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.5,
        **options,
    )
    return transformers.LlamaForCausalLM(config)


def read_ids(batches):
    return [batch["input_ids"].tolist() for batch in batches]


def read_weights(model):
    return model.lm_head.weight.detach().flatten()[:32].tolist()


def capture_error(function):
    """Return the message of the UsageError that `function` raises, or None."""
    try:
        function()
    except tokenmill.UsageError as error:
        return str(error)
    return None


def run_rank(rank, function, directory, process_count):
    if process_count > 1:
        os.environ.update(
            RANK=str(rank),
            LOCAL_RANK=str(rank),
            WORLD_SIZE=str(process_count),
            LOCAL_WORLD_SIZE=str(process_count),
            MASTER_ADDR="127.0.0.1",
            MASTER_PORT="0",
            GLOO_SOCKET_IFNAME="lo",
            OMP_NUM_THREADS="1",
        )
    result = function(Context(sys.argv[1], directory, rank, process_count))
    (directory / f"result-{rank}.json").write_text(json.dumps(result))


def run_scenario(function, process_count):
    """Return the result of each rank, or the traceback of a failure."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        try:
            torch.multiprocessing.start_processes(
                run_rank, (function, directory, process_count), process_count, start_method="fork"
            )
        except torch.multiprocessing.ProcessRaisedException:
            return traceback.format_exc()
        paths = [directory / f"result-{rank}.json" for rank in range(process_count)]
        return [json.loads(path.read_text()) for path in paths]


def run_scenarios():
    """Print the results. The arguments are a dataset, and optional prefixes of scenario names."""
    torch.set_num_threads(1)
    prefixes = tuple(sys.argv[2:]) or ""
    results = {
        name: run_scenario(*scenario)
        for name, scenario in SCENARIOS.items()
        if name.startswith(prefixes)
    }
    print("\n" + json.dumps(results))
