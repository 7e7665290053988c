"""Sentence vectors from a 23 MB model, on the CPU."""

from collections.abc import Sequence

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from numpy.typing import NDArray
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"

_MOST_REMEMBERED = 20_000


def _file(name: str) -> str:
    cached = try_to_load_from_cache(REPOSITORY, name)
    return cached if isinstance(cached, str) else hf_hub_download(REPOSITORY, name)


class Embedder:
    def __init__(self) -> None:
        self._tokenizer = Tokenizer.from_file(_file("tokenizer.json"))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the browser needs the other cores
        self._model = onnxruntime.InferenceSession(_file("onnx/model_quantized.onnx"), options)
        self._vectors: dict[str, NDArray[np.float32]] = {}

    def similarities(self, text: str, others: Sequence[str]) -> list[float]:
        if len(self._vectors) > _MOST_REMEMBERED:
            self._vectors.clear()
        return [float(self._vector(text) @ self._vector(other)) for other in others]

    def _vector(self, text: str) -> NDArray[np.float32]:
        if text not in self._vectors:
            # Its tokenizer pads with zeros to a fixed length.
            ids = np.array([[n for n in self._tokenizer.encode(text).ids if n]], dtype=np.int64)
            given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            mean = self._model.run(None, given)[0][0].mean(axis=0)
            self._vectors[text] = mean / np.linalg.norm(mean)
        return self._vectors[text]
