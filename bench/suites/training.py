"""Training a tokenizer."""

import argparse
import functools
import itertools

import harness
import inputs

PEERS = {"bpe": "gigabpe", "wordpiece": "tokenizers", "unigram": "sentencepiece"}


def _measure(model: str, engine: str, corpus: str, threads: int) -> harness.Measurement:
    python = harness.get_interpreter(engine)
    text = inputs.convert_to_text(harness.get_corpus_path(corpus))
    return harness.run_measurement(
        [python, harness.RUNNERS_DIRECTORY / "training.py", model, engine, text, threads]
    )


def run(options: argparse.Namespace) -> None:
    harness.print_header(
        "A vocabulary of 32,000, from a text file to a saved model.",
        ["Model", "Peer", "Text", "Cores", "Seconds: ours, peer", "Ratio", "Peak MiB: ours, peer"],
    )
    cells = itertools.product(PEERS.items(), ["english_large", "chinese"], options.threads)
    for (model, peer), corpus, threads in cells:
        engines = {
            engine: functools.partial(_measure, model, engine, corpus, threads)
            for engine in ("tokenmill", peer)
        }
        ours, theirs = harness.run_interleaved(engines, options.repeats).values()
        if failure := harness.describe_failure(ours + theirs, theirs[0].get("digest", 0)):
            harness.print_row(model, peer, corpus, threads, failure, "", "")
            continue
        seconds, peaks = (
            ", ".join(
                f"{harness.compute_median(measurements, key):{format_spec}}"
                for measurements in (ours, theirs)
            )
            for key, format_spec in (("seconds", ".3g"), ("peak", ".0f"))
        )
        ratio = f"{harness.compute_speedup(ours, theirs):.1f}x"
        harness.print_row(model, peer, corpus, threads, seconds, ratio, peaks)
