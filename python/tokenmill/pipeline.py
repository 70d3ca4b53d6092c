"""Running recipes."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from tokenmill import _core, hub, trainers
from tokenmill._adapters.sources import Host
from tokenmill._run import ENGINES, create_run_options
from tokenmill._util.json_conversion import encode_keywords, to_json_compatible
from tokenmill._util.messages import warn
from tokenmill._util.progress import ProgressCallback
from tokenmill.dataset import Dataset
from tokenmill.errors import UsageError

RecipeSource = str | os.PathLike[str] | Mapping[str, Any]


def _register_in_memory_sources(recipe: Mapping[str, Any], host: Host) -> Mapping[str, Any]:
    sources, fields = recipe.get("sources"), recipe.get("fields")
    if not isinstance(sources, Mapping) or not isinstance(fields, Mapping):
        return recipe
    in_memory = any(isinstance(source, Mapping) and "data" in source for source in sources.values())
    if not in_memory:
        return recipe
    columns = _parse_recipe({"sources": {}, "fields": fields}).list_column_names()

    def register_source(name: str, source: Any) -> Any:
        if not isinstance(source, Mapping) or "data" not in source:
            return source
        if set(source) - {"data", "weight"}:
            raise UsageError(
                f"sources.{name}: `data` cannot be combined with the options for files"
            )
        return host.register_data(name, source["data"], columns) | {"weight": source.get("weight")}

    return {
        **recipe,
        "sources": {name: register_source(name, source) for name, source in sources.items()},
    }


def load_recipe(recipe: RecipeSource, overrides: Iterable[str] = ()) -> tuple[_core.Recipe, Host]:
    host = Host()
    if not isinstance(recipe, Mapping):
        return _core.Recipe.from_file(
            recipe, [_check_utf8(override) for override in overrides]
        ), host
    if list(overrides):
        raise UsageError("`overrides` requires a recipe file; change the mapping itself")
    return _parse_recipe(_register_in_memory_sources(recipe, host)), host


def _parse_recipe(recipe: Mapping[str, Any]) -> _core.Recipe:
    return _core.Recipe.from_json(
        _check_utf8(json.dumps(recipe, default=to_json_compatible, ensure_ascii=False))
    )


def _check_utf8(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        excerpt = text[max(error.start - 30, 0) : error.end + 10]
        raise UsageError(f"a path or option is not UTF-8, near {excerpt!a}; rename it") from None
    return text


@contextlib.contextmanager
def _connect_engine(
    engine: str, address: str | None, host: Host, threads: int | None, **options: Any
) -> Iterator[_core.RunOptions]:
    """Yield the result of `create_run_options`, bound to a Ray cluster if `engine` is "ray"."""
    if engine not in ENGINES:
        raise UsageError(f"engine is {engine!r}; expected local or ray")
    if engine == "local":
        if address is not None:
            raise UsageError("`address` requires `engine=ray`")
        yield create_run_options(host, threads, **options)
        return
    from tokenmill._adapters import ray_cluster

    with ray_cluster.connect(address, threads or 0) as cluster:
        yield create_run_options(host, threads, locate=cluster.locate, cluster=cluster, **options)


def prepare(
    recipe: RecipeSource,
    overrides: Iterable[str] = (),
    *,
    threads: int | None = None,
    overwrite: bool = False,
    engine: str = "local",
    address: str | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Dataset:
    """Run or resume a recipe, and open the result.

    `recipe` is a YAML file, which takes `overrides` such as "output.path=out", or a mapping.
    With `engine="ray"` the work goes to the cluster at `address`, and `threads` is for each task.
    `progress` is called ten times a second with the bytes read and the total (0 if unknown).
    """
    loaded_recipe, host = load_recipe(recipe, overrides)
    with _connect_engine(
        engine, address, host, threads, overwrite=overwrite, progress=progress
    ) as run_options:
        _core.prepare(loaded_recipe, run_options)
    return Dataset(loaded_recipe.output)


def prepare_part(
    recipe: RecipeSource,
    overrides: Iterable[str] = (),
    *,
    part: int,
    parts: int,
    threads: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> tuple[range, int]:
    """Write one part of a recipe's shards. Return their indices, and the job's shard count.

    The parts may run concurrently, on any machines. Number them either from 0 to `parts - 1`, or
    from 1 to `parts`.
    """
    loaded_recipe, host = load_recipe(recipe, overrides)
    run_options = create_run_options(host, threads, progress=progress)
    begin, end, shard_count = _core.prepare_part(loaded_recipe, run_options, part, parts)
    return range(begin, end), shard_count


def finish_parts(
    recipe: RecipeSource, overrides: Iterable[str] = (), *, threads: int | None = None
) -> Dataset:
    """Check that the parts have written every shard, write the manifest, and open the result."""
    loaded_recipe, host = load_recipe(recipe, overrides)
    _core.finish_parts(loaded_recipe, create_run_options(host, threads))
    return Dataset(loaded_recipe.output)


def count_vocab(
    recipe: RecipeSource,
    overrides: Iterable[str] = (),
    *,
    threads: int | None = None,
    overwrite: bool = False,
    engine: str = "local",
    address: str | None = None,
    dump_samples: str | os.PathLike[str] | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> dict[str, Any]:
    """Write the vocabulary files that a recipe's words field names, and return a report.

    The counted examples are written to the directory `dump_samples`, after their transforms.
    """
    loaded_recipe, host = load_recipe(recipe, overrides)
    with _connect_engine(
        engine, address, host, threads, overwrite=overwrite, progress=progress
    ) as run_options:
        return dict(json.loads(_core.count_vocab(loaded_recipe, run_options, dump_samples)))


MODELS = {"bpe": "BPE", "wordpiece": "WordPiece", "unigram": "Unigram", "wordlevel": "WordLevel"}


def _create_tokenizer_template(
    model: str | None, like: str | None, special_tokens: list[str]
) -> _core.TokenizerTemplate:
    if model is not None and model not in MODELS:
        raise UsageError(f"model is {model!r}; expected one of {', '.join(MODELS)}")
    if like is None:
        return _core.TokenizerTemplate(MODELS[model or "bpe"], special_tokens)
    base_tokenizer = _core.Tokenizer.from_model_directory(hub.locate(like))
    if model is not None and MODELS[model] != base_tokenizer.model.type:
        raise UsageError(
            f"{like} has a {base_tokenizer.model.type} model, which conflicts with `model={model}`"
        )
    template = _core.TokenizerTemplate.from_tokenizer(base_tokenizer)
    for token in special_tokens:
        template.add_special_token(token)
    return template


def train_tokenizer(
    recipe: Mapping[str, Any],
    vocab_size: int,
    *,
    model: str | None = None,
    like: str | os.PathLike[str] | None = None,
    special_tokens: Iterable[str] = (),
    holdout: float = 0.01,
    threads: int | None = None,
    overwrite: bool = False,
    engine: str = "local",
    address: str | None = None,
    progress: ProgressCallback | None = None,
    **trainer_options: Any,
) -> dict[str, Any]:
    """Train a tokenizer on a recipe's text field, save it to the output, and return a report.

    The new tokenizer has the default stages for `model`, or the stages of the tokenizer `like`. The
    fraction `holdout` of the text is held out for evaluation. `trainer_options` are the options of
    the model's trainer in `tokenmill.trainers`.
    """
    if isinstance(special_tokens, str):
        raise TypeError("expected a list of special tokens, found one str")
    loaded_recipe, host = load_recipe(recipe)
    template = _create_tokenizer_template(
        model, None if like is None else os.fspath(like), list(map(_check_utf8, special_tokens))
    )
    explicit_options = {key: value for key, value in trainer_options.items() if value is not None}
    trainer = trainers.create_trainer(template.type)
    for key in explicit_options:
        # The core accepts `limit_alphabet` for Unigram, although `UnigramTrainer` lacks it.
        if key not in trainer._get_option_names() and (key, template.type) != (
            "limit_alphabet",
            "Unigram",
        ):
            raise UsageError(f"{key} does not apply to a {template.type} model")
    if "initial_alphabet" in explicit_options:
        explicit_options["initial_alphabet"] = "".join(explicit_options["initial_alphabet"])
    template.configure(encode_keywords(vocab_size=vocab_size, holdout=holdout, **explicit_options))
    with _connect_engine(
        engine, address, host, threads, overwrite=overwrite, progress=progress
    ) as run_options:
        report = dict(json.loads(_core.train_tokenizer(loaded_recipe, template, run_options)))
    if report["vocab_size"] < vocab_size:
        warn(f"the text has only enough for {report['vocab_size']:,} tokens")
    return report
