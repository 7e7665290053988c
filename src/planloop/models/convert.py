"""Converts a SmolLM2 checkpoint to GGUF, for hubs that serve only the original weights."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import gguf
import numpy as np
from tqdm.auto import tqdm

from planloop.core.model import ModelError
from planloop.core.values import JsonObject

Array: TypeAlias = np.ndarray[Any, Any]

_SMOLLM_VOCABULARY = 49152
_F32, _Q8 = gguf.GGMLQuantizationType.F32, gguf.GGMLQuantizationType.Q8_0


def check_convertible(repository: str, config_file: Path) -> None:
    """Refuse other families before their weights are downloaded: their tokenizers differ."""
    config = json.loads(config_file.read_bytes())
    llama = config.get("model_type") == "llama" and not config.get("rope_scaling")
    if not llama or config.get("vocab_size") != _SMOLLM_VOCABULARY:
        raise ModelError(
            f"{repository} holds no GGUF file, and only SmolLM2 checkpoints can be converted here. "
            "Name a repository that has GGUF files."
        )


def convert(repository: str, checkpoint: Path, target: Path) -> None:
    """Write the model with 8-bit weights."""
    config = json.loads((checkpoint / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    try:
        writer.add_name(repository)
        _describe_network(writer, config)
        _describe_tokenizer(writer, checkpoint)
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
        for name, raw in tqdm(list(_weights(checkpoint)), desc="Converting", unit="tensor"):
            weight = _in_gguf_order(name, _widened(raw), config)
            kind = _Q8 if weight.ndim == 2 else _F32
            known_as = names.get_name(name, try_suffixes=(".weight",))
            if known_as is None:
                raise ModelError(f"{repository} has a tensor that GGUF has no name for: {name}.")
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


def _describe_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    control = {added["id"] for added in tokenizer["added_tokens"]}
    ids, types = range(len(by_id)), gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[number] for number in ids])
    writer.add_token_types([types.CONTROL if n in control else types.NORMAL for n in ids])
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer, quiet=True)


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
