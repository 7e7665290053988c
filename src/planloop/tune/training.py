"""Trains a LoRA adapter with TRL and PEFT. Only this file imports them, and torch."""

import logging
import os
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets
import huggingface_hub.constants
import peft
import torch
import transformers
import trl
from huggingface_hub.utils.tqdm import enable_progress_bars
from peft.helpers import disable_input_dtype_casting

from planloop.models.convert import Array, undated
from planloop.models.progress import ProgressBar
from planloop.tune.examples import Example, Pack
from planloop.tune.resources import RANK, free_memory

SECONDS_BETWEEN_CHECKPOINTS = 60.0
ADAPTER = "adapter"
_SCALE = 2
#: Written last, so that a checkpoint that a kill cut short is never resumed from.
_WHOLE = "whole"

logger = logging.getLogger("planloop")

huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # TRL would report each use
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")  # TRL refuses several GPUs in one process
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
if not huggingface_hub.constants.HF_HUB_DISABLE_PROGRESS_BARS:
    enable_progress_bars()  # the line above turns planloop's off too


@dataclass(frozen=True)
class Device:
    name: str
    #: It multiplies bfloat16 natively. Elsewhere that is far slower than float32.
    half: bool
    free: int


def best_device() -> Device:
    if torch.cuda.is_available():
        half = torch.cuda.is_bf16_supported(including_emulation=False)
        return Device("GPU", half, torch.cuda.mem_get_info()[0])
    if torch.backends.mps.is_available():
        return Device("GPU", False, free_memory())
    abilities = torch.cpu.get_capabilities()
    return Device("CPU", any(map(abilities.get, ("avx512_bf16", "amx_bf16"))), free_memory())


def load_tokenizer(checkpoint: Path) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    tokenizer.chat_template = undated(tokenizer.chat_template)
    return tokenizer


def loss_of(model: Any, pack: Pack) -> Any:
    """The same as for its examples one by one: a token attends only to those on its own path."""
    sees = torch.zeros(len(pack.tokens), len(pack.tokens), dtype=torch.bool)
    for path in map(torch.tensor, pack.paths):
        sees[path[:, None], path] = True
    tokens, positions, sources, targets = (
        torch.tensor(numbers, device=model.device)
        for numbers in (pack.tokens, pack.positions, pack.sources, pack.targets)
    )
    logits = model(
        input_ids=tokens[None],
        position_ids=positions[None],
        attention_mask=sees.tril()[None, None].to(model.device),
        logits_to_keep=sources,
        use_cache=False,
    ).logits[0]
    return torch.nn.functional.cross_entropy(logits.float(), targets)


class _Trainer(trl.SFTTrainer):  # type: ignore[misc]
    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Any:
        return loss_of(model, inputs["pack"])


class _Progress(transformers.TrainerCallback):  # type: ignore[misc]
    """Shows progress, and asks for a checkpoint by the clock, as steps differ so in length."""

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._saved = time.monotonic()
        self._bar = ProgressBar(
            desc="Training", total=state.max_steps, initial=state.global_step, unit="step"
        )

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_save = time.monotonic() - self._saved >= SECONDS_BETWEEN_CHECKPOINTS

    def on_log(self, args: Any, state: Any, control: Any, logs: Any, **_: Any) -> None:
        if "loss" in logs:
            self._bar.set_description_str(f"Training, loss {logs['loss']:.3f}", refresh=False)
            self._bar.update()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        Path(args.output_dir, f"checkpoint-{state.global_step}", _WHOLE).touch()
        self._saved = time.monotonic()

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar.close()


def train(
    checkpoint: Path,
    steps: Sequence[Sequence[Example]],
    folder: Path,
    device: Device,
    *,
    recompute: bool,
    learning_rate: float,
    seed: int,
) -> None:
    """Leave the adapter in `folder`, going on from the last whole checkpoint there."""
    saved = folder / "checkpoints"
    model = transformers.AutoModelForCausalLM.from_pretrained(
        checkpoint, dtype=torch.bfloat16 if device.half else torch.float32
    )
    layers = model.config.num_hidden_layers
    trainer = _Trainer(
        model,
        args=trl.SFTConfig(
            output_dir=str(saved),
            num_train_epochs=1,
            per_device_train_batch_size=1,
            train_sampling_strategy="sequential",
            learning_rate=learning_rate,
            warmup_steps=len(steps) // 20,
            bf16=device.half,
            use_cpu=device.name == "CPU",
            activation_checkpointing=recompute,
            dataset_kwargs={"skip_prepare_dataset": True},
            remove_unused_columns=False,
            dataloader_pin_memory=False,
            save_strategy="no",
            save_total_limit=2,
            logging_steps=1,
            disable_tqdm=True,
            report_to="none",
            seed=seed,
        ),
        train_dataset=datasets.Dataset.from_dict({"step": range(len(steps))}),
        data_collator=lambda rows: {"pack": Pack.of(steps[rows[0]["step"]])},
        processing_class=load_tokenizer(checkpoint),
        peft_config=peft.LoraConfig(
            r=RANK,
            lora_alpha=_SCALE * RANK,
            target_modules=[f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")],
            # On a processor, gradients go back only half the way, which saves a third of the time.
            layers_to_transform=list(range(layers // 2 * (device.name == "CPU"), layers)),
            task_type="CAUSAL_LM",
        ),
        callbacks=[_Progress()],
    )
    trainer.remove_callback(transformers.PrinterCallback)
    whole = {int(mark.parent.name.split("-")[1]): mark.parent for mark in saved.glob(f"*/{_WHOLE}")}
    if whole:
        logger.info("Going on from step %d of %d.", max(whole), len(steps))
    # Under autocast, PEFT would widen each layer's input only for torch to narrow it again.
    with disable_input_dtype_casting(trainer.model, active=device.half):
        trainer.train(resume_from_checkpoint=str(whole[max(whole)]) if whole else None)
    trainer.model.save_pretrained(saved / ADAPTER, save_embedding_layers=False)
    (saved / ADAPTER).rename(folder / ADAPTER)
    shutil.rmtree(saved)


def merging(folder: Path) -> Callable[[str, Array], Array]:
    """A function from a weight's name and value to its value with the adapter added."""
    adapter = peft.load_peft_weights(str(folder / ADAPTER), device="cpu")

    def merged(name: str, weight: Array) -> Array:
        stem = f"base_model.model.{name.removesuffix('.weight')}"
        if f"{stem}.lora_A.weight" not in adapter:
            return weight
        down, up = (adapter[f"{stem}.lora_{half}.weight"].float() for half in "AB")
        changed: Array = weight + _SCALE * (up @ down).numpy()
        return changed

    return merged
