"""Runs the fuzz targets: run.py [--seconds N] [--jobs N] [TARGET...]

Corpora, logs and failing inputs are written to build/fuzz. After fixing a bug, copy the input that
found it to tests/fuzz/inputs/TARGET.
"""

import argparse
import concurrent.futures
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import sentencepiece
import tokenizers

FUZZ_DIRECTORY = Path(__file__).parent
sys.path.append(str(FUZZ_DIRECTORY.parent / "support"))
from pipelines import PipelineGenerator, build_tokenizer  # noqa: E402
from support import DEMO_DIRECTORY  # noqa: E402

BUILD_DIRECTORY = FUZZ_DIRECTORY.parents[1] / "build"
FUZZER = BUILD_DIRECTORY / "address/tests/tokenmill_fuzz"


def generate_tokenizer_seeds():
    for random_seed in range(100):
        generator = PipelineGenerator(random_seed)
        tokenizer = build_tokenizer(tokenizers, generator.generate_pipeline())
        if random_seed % 4 == 0:
            tokenizer.enable_truncation(12, stride=1)
        yield f"{tokenizer.to_str()}\n{generator.generate_text()}".encode()


def generate_sentencepiece_seeds():
    for model_type, rule in [("bpe", "identity"), ("unigram", "identity"), ("char", "nfkc")]:
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["the Hello ab 中文", "the mill st"]),
            model_writer=model,
            model_type=model_type,
            vocab_size=300,
            hard_vocab_limit=False,
            byte_fallback=model_type == "bpe",
            user_defined_symbols=["ab"],
            normalization_rule_name=rule,
            minloglevel=2,
        )
        yield model.getvalue()


SEED_GENERATORS = {
    "tokenizer_json": generate_tokenizer_seeds,
    "sentencepiece": generate_sentencepiece_seeds,
    "recipe": lambda: [(DEMO_DIRECTORY / "recipe.yaml").read_bytes()],
}


def run_target(target, seconds):
    directory = BUILD_DIRECTORY / "fuzz" / target
    (directory / "corpus").mkdir(parents=True, exist_ok=True)
    for seed_index, seed in enumerate(SEED_GENERATORS.get(target, list)()):
        (directory / f"corpus/seed-{seed_index}").write_bytes(seed)
    environment = {**os.environ, "TOKENMILL_FUZZ_TARGET": target, "TOKENMILL_CACHE": ""}
    if data_directory := os.environ.get("TOKENMILL_TEST_DATA"):
        environment["TOKENMILL_FUZZ_TOKENIZERS"] = f"{data_directory}/tokenizers"
    options = f"-max_total_time={seconds}", "-timeout=120", "-rss_limit_mb=4096"
    command = (
        FUZZER,
        "corpus",
        *FUZZ_DIRECTORY.glob(f"inputs/{target}"),
        *options,
        "-print_final_stats=1",
    )
    with (directory / "log").open("wb") as log:
        exit_code = subprocess.run(command, cwd=directory, env=environment, stderr=log).returncode
    run_count_match = re.search(rb"executed_units: (\d+)", (directory / "log").read_bytes())
    outcome = f"failed, see {directory}/log" if exit_code else "passed"
    print(
        f"{target}: {int(run_count_match[1]) if run_count_match else 0:,} runs, {outcome}",
        flush=True,
    )
    return exit_code == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("targets", nargs="*")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    targets = arguments.targets or subprocess.check_output(FUZZER, text=True).split()
    with concurrent.futures.ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lambda target: run_target(target, arguments.seconds), targets))
    sys.exit(not all(results))
