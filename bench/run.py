"""Print benchmark tables in Markdown. `make bench BENCH="ARGUMENTS"` sets everything up first."""

import argparse
import functools
from collections.abc import Callable

import harness
import inputs
import libraries
from suites import (
    chart,
    chat,
    extremes,
    loader,
    loader_plans,
    prepare,
    ray_prepare,
    table_io,
    tokenizer,
    training,
    words,
)
from tokenmill import _core

SUITES: dict[str, Callable[[argparse.Namespace], None]] = {
    **{task: functools.partial(tokenizer.run, task) for task in tokenizer.TASKS},
    "chart": chart.run,
    "prepare": functools.partial(prepare.run, "gigatoken"),
    "datatrove": functools.partial(prepare.run, "datatrove"),
    "memory": prepare.run_memory,
    "serial": prepare.run_serial,
    "loader": loader.run,
    "streaming": loader_plans.run_streaming,
    "plans": loader_plans.run_plans,
    "shuffle": loader_plans.run_shuffle,
    "words": words.run,
    "tables": table_io.run,
    "chat": chat.run,
    "train": training.run,
    "extremes": extremes.run,
    "ray": ray_prepare.run,
}
TOKENIZERS = ["gpt2", "llama3", "qwen3", "deepseek3", "gptoss", "bert", "t5", "mistral", "gemma3"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument(
        "--tokenizers", nargs="+", default=TOKENIZERS, help="test tokenizers or Hub model names"
    )
    parser.add_argument(
        "--corpora", nargs="+", default=["english", "code", "chinese", "multilingual"]
    )
    parser.add_argument("--formats", nargs="+", choices=inputs.FORMATS, default=inputs.FORMATS)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--half", choices=["even", "odd"], help="use half of each corpus")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()

    names = "tokenizers", *libraries.PEERS, *training.PEERS.values()
    peers = [
        package for package in harness.list_installed_peers() if package.split("==")[0] in names
    ]
    print(
        f"SIMD target {_core.get_simd_target()}; {', '.join(peers)}; median of {options.repeats}."
    )
    for suite in options.suites:
        SUITES[suite](options)


if __name__ == "__main__":
    main()
