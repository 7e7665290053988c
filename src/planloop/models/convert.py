"""Converts a SmolLM checkpoint to GGUF, for hubs that serve only the original weights."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import gguf
import numpy as np

from planloop.core.model import ModelError
from planloop.models.local import TUNING_KEY
from planloop.models.progress import ProgressBar
from planloop.util.values import JsonObject

Array: TypeAlias = np.ndarray[Any, Any]

_Type = gguf.GGMLQuantizationType


@dataclass(frozen=True)
class _Family:
    pre_tokenizer: str
    #: The type of the layers' matrices. Embeddings always keep 8 bits.
    matrices: gguf.GGMLQuantizationType


#: By model type, which is also llama.cpp's name for the architecture, and size of vocabulary.
_FAMILIES = {
    ("llama", 49152): _Family("smollm", _Type.Q8_0),
    ("smollm3", 128256): _Family("llama-bpe", _Type.Q4_0),
}
_DATE_LINE = re.compile(r'^.*"Today Date: ".*\n', re.MULTILINE)


def check_convertible(repository: str, config_file: Path) -> None:
    """Refuse other families before their weights are downloaded: their tokenizers differ."""
    _family(repository, json.loads(config_file.read_bytes()))


def _family(repository: str, config: JsonObject) -> _Family:
    family = _FAMILIES.get((config.get("model_type", ""), config.get("vocab_size", 0)))
    if not family or config.get("rope_scaling"):
        raise ModelError(
            f"{repository} holds no GGUF file, and only SmolLM2 and SmolLM3 checkpoints can be "
            "converted here. Name a repository that has GGUF files."
        )
    return family


def undated(chat_template: str) -> str:
    """With the date in its prompt, a model at temperature 0 would answer differently each day."""
    return _DATE_LINE.sub("", chat_template)


def convert(
    repository: str,
    checkpoint: Path,
    target: Path,
    tuned: Callable[[str, Array], Array] = lambda name, weight: weight,
    note: JsonObject | None = None,
) -> None:
    """Write the model with quantised weights. `tuned` changes each, and `note` says how."""
    config = json.loads((checkpoint / "config.json").read_bytes())
    family = _family(repository, config)
    writer = gguf.GGUFWriter(target, config["model_type"])
    try:
        if note:
            writer.add_string(TUNING_KEY, json.dumps(note))
        writer.add_name(repository)
        _describe_network(writer, config)
        _describe_tokenizer(writer, checkpoint, family)
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
        for name, raw in ProgressBar(list(_weights(checkpoint)), desc="Converting", unit="tensor"):
            known_as = names.get_name(name, try_suffixes=(".weight",))
            if known_as is None:
                raise ModelError(f"{repository} has a tensor that GGUF has no name for: {name}.")
            weight = _in_gguf_order(name, tuned(name, _widened(raw)), config)
            matrix = family.matrices if known_as.startswith("blk.") else _Type.Q8_0
            kind = matrix if weight.ndim == 2 else _Type.F32
            writer.add_tensor(known_as, gguf.quantize(weight, kind), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _describe_network(writer: gguf.GGUFWriter, config: JsonObject) -> None:
    width, heads = config["hidden_size"], config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_rope_dimension_count(width // heads)
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path, family: _Family) -> None:
    tokenizer, types = json.loads((checkpoint / "tokenizer.json").read_bytes()), gguf.TokenType
    by_id = {number: (text, types.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = types.CONTROL if added["special"] else types.USER_DEFINED
        by_id[added["id"]] = added["content"], kind
    texts, kinds = zip(*(by_id[number] for number in range(len(by_id))), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_add_bos_token(False)
    special = gguf.SpecialVocab(checkpoint, load_merges=True)
    if isinstance(special.chat_template, str):
        special.chat_template = undated(special.chat_template)
    special.add_to_gguf(writer, quiet=True)


def _weights(checkpoint: Path) -> Iterator[tuple[str, Array]]:
    """Each tensor, still on disk. The safetensors library cannot give bfloat16 without torch."""
    for file in sorted(checkpoint.glob("*.safetensors")):
        data = np.memmap(file, dtype=np.uint8, mode="r")
        body = 8 + int.from_bytes(data[:8].tobytes(), "little")
        for name, entry in json.loads(data[8:body].tobytes()).items():
            if name == "__metadata__":
                continue
            kind = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}.get(entry["dtype"])
            if kind is None:
                raise ModelError(
                    f"{name} is stored as {entry['dtype']}, which cannot be converted."
                )
            first, last = (body + offset for offset in entry["data_offsets"])
            yield name, data[first:last].view(kind).reshape(entry["shape"])


def _widened(raw: Array) -> Array:
    if raw.dtype.kind == "f":
        return raw.astype(np.float32)
    wide: Array = np.left_shift(raw, 16, dtype=np.uint32)  # bfloat16 is a float32's upper half
    return wide.view(np.float32)


def _in_gguf_order(name: str, weight: Array, config: JsonObject) -> Array:
    """llama.cpp rotates neighbouring rows together; the checkpoint pairs row i with i + half."""
    if not name.endswith(("q_proj.weight", "k_proj.weight")):
        return weight
    size = config["hidden_size"] // config["num_attention_heads"]
    within_head = np.arange(size).reshape(2, -1).T.ravel()
    rows = np.add.outer(np.arange(0, len(weight), size), within_head).ravel()
    reordered: Array = weight[rows]
    return reordered
