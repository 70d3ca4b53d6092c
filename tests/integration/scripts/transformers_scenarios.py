"""Scenarios for transformers' Trainer and TRL's SFTTrainer."""

import json
from pathlib import Path

import transformers
import trl
from attention_scenarios import create_attention_model, measure_leak
from scenarios import capture_error, create_model, read_weights, register_scenario

TOKENIZER_PATH = Path(__file__).parents[3] / "examples/demo/tokenizer.json"
TRAINERS = {
    "Trainer": (transformers.Trainer, transformers.TrainingArguments),
    "SFTTrainer": (trl.SFTTrainer, trl.SFTConfig),
}


def load_tokenizer():
    return transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(TOKENIZER_PATH), eos_token="<|endoftext|>", pad_token="<|endoftext|>"
    )


def create_trainer(context, name, dataset, model=None, arguments=None, **options):
    trainer_class, arguments_class = TRAINERS[name]
    defaults = {
        "use_cpu": True,
        "bf16": False,
        "optim": "sgd",
        "learning_rate": 0.1,
        "per_device_train_batch_size": 3,
        "save_strategy": "no",
        "disable_tqdm": True,
    }
    if name == "SFTTrainer":
        options["processing_class"] = load_tokenizer()
    arguments = arguments_class(context.directory / name, **defaults | (arguments or {}))
    return trainer_class(model or create_model(), arguments, train_dataset=dataset, **options)


def train(trainer, checkpoint=None):
    """Train, and return the keyword arguments of each forward pass."""
    batches = []
    hook = trainer.model.register_forward_pre_hook(
        lambda module, arguments, batch: batches.append(dict(batch)), with_kwargs=True
    )
    trainer.train(checkpoint)
    hook.remove()
    return batches


@register_scenario(1, 2)
def resume_trainers(context):
    """Train three epochs, and resume from a checkpoint in the second."""
    context.init_process_group()
    result = {}
    for name in TRAINERS:
        runs = result[name] = []
        for is_resumed in (False, True):
            dataset = context.create_loader(length=32).to_torch_dataset()
            step_count = -(-len(dataset) // (3 * context.process_count))
            arguments = {
                "num_train_epochs": 3,
                "save_strategy": "steps",
                "save_steps": step_count + 2,
                "dataloader_num_workers": 0 if is_resumed else 2,
                "dataloader_persistent_workers": not is_resumed,
            }
            trainer = create_trainer(context, name, dataset, arguments=arguments)
            checkpoint = context.directory / name / f"checkpoint-{step_count + 2}"
            batches = train(trainer, str(checkpoint) if is_resumed else None)
            ids = [batch["input_ids"].tolist() for batch in batches]
            runs.append({"batches": ids, "weights": read_weights(trainer.model)})
            trainer.accelerator.wait_for_everyone()
    return result


@register_scenario()
def change_plan_after_checkpoint(context):
    """Train 2 steps of 3 samples, and continue at half the length."""
    dataset = context.create_loader(length=32).to_torch_dataset()
    arguments = {"max_steps": 2, "save_strategy": "steps", "save_steps": 2}
    batches = train(create_trainer(context, "Trainer", dataset, arguments=arguments))
    checkpoint = context.directory / "Trainer/checkpoint-2"
    loader = context.create_loader(length=16, batch_size=1, remainder="pad")
    resumed = create_trainer(context, "Trainer", loader.to_torch_dataset())
    error = capture_error(lambda: resumed.train(str(checkpoint)))
    loader.load_state_dict(json.loads((checkpoint / "tokenmill_loader.json").read_text()))
    batches += train(
        create_trainer(context, "Trainer", loader.to_torch_dataset(), arguments={"max_steps": 4})
    )
    unbroken = context.create_loader(length=32, batch_size=12)[0]
    ids = [id for batch in batches for id in batch["input_ids"].flatten().tolist()]
    return error, ids, unbroken["input_ids"].flatten().tolist()


@register_scenario()
def continue_after_partial_epoch(context):
    loader = context.create_loader(length=32, batch_size=1)
    loader.skip_steps(len(loader) - 6)
    dataset = loader.to_torch_dataset()
    batches = train(create_trainer(context, "Trainer", dataset, arguments={"max_steps": 7}))
    return [row for batch in batches for row in batch["input_ids"].tolist()]


@register_scenario()
def isolate_under_trainers(context):
    result = {}
    for name, trainer_name, options in [
        ("default", "Trainer", {}),
        ("tokenizer", "Trainer", {"processing_class": load_tokenizer()}),
        ("sft", "SFTTrainer", {}),
    ]:
        for implementation in ("sdpa", "flash_attention_2"):
            loader = context.create_loader(length=128, batch_size=3)
            dataset, model = loader.to_torch_dataset(), create_attention_model(implementation)
            trainer = create_trainer(
                context, trainer_name, dataset, model, {"max_steps": 1}, **options
            )
            (batch,) = train(trainer)
            batch.pop("fused_lm_head", None)
            assert batch["labels"].tolist() == loader[0]["labels"].tolist()
            result[f"{name}-{implementation}"] = measure_leak(
                create_attention_model(implementation), batch, loader[0]["position_ids"]
            )
    return result


@register_scenario()
def evaluate_under_trainers(context):
    """Evaluate one dataset with each trainer in turn. Its samples make a single batch."""
    loader = context.create_loader(length=128, batch_size=8)
    dataset, losses = loader.to_torch_dataset(), []
    for name in ("SFTTrainer", "Trainer"):
        trainer = create_trainer(
            context, name, loader.to_torch_dataset(), processing_class=load_tokenizer()
        )
        losses.append(trainer.evaluate(dataset)["eval_loss"])
    return losses, create_model()(**loader[0]).loss.item()


@register_scenario()
def pad_under_trainers(context):
    result = {}
    for name in TRAINERS:
        dataset = context.create_loader(packing="pad", length=None).to_torch_dataset()
        (batch,) = train(create_trainer(context, name, dataset, arguments={"max_steps": 1}))
        is_token = batch["attention_mask"].bool()
        assert (batch["labels"][~is_token] == -100).all()
        result[name] = [
            ids[mask].tolist() for ids, mask in zip(batch["input_ids"], is_token, strict=True)
        ]
    return result


@register_scenario()
def misuse_trainers(context):
    loader = context.create_loader(length=128)
    shifted = context.create_loader(shift_labels=True).to_torch_dataset()

    def train_with_collator(name, collator):
        train(create_trainer(context, name, loader.to_torch_dataset(), data_collator=collator))

    masking = transformers.DataCollatorForLanguageModeling(load_tokenizer(), mlm=False)
    flattening = transformers.DataCollatorWithFlattening()
    return {
        "Trainer": capture_error(lambda: create_trainer(context, "Trainer", loader)),
        "SFTTrainer": capture_error(lambda: create_trainer(context, "SFTTrainer", loader)),
        "shifted": capture_error(lambda: create_trainer(context, "SFTTrainer", shifted)),
        "masking": capture_error(lambda: train_with_collator("Trainer", masking)),
        "flattening": capture_error(lambda: train_with_collator("Trainer", flattening)),
    }
