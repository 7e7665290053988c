"""Works out the memory and disk that training will need, to refuse before it starts."""

import shutil
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from planloop.agent.setup import SetupError
from planloop.util.values import JsonObject

#: Of the low-rank matrices that are trained in place of the model's own.
RANK = 16
_LIBRARIES = 500_000_000
_CONTAINER = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Network:
    """A model's sizes."""

    layers: int
    width: int
    inner: int
    key_width: int
    vocabulary: int

    @classmethod
    def of(cls, config: JsonObject) -> "Network":
        width = config["hidden_size"]
        keys = width * config["num_key_value_heads"] // config["num_attention_heads"]
        layers, inner = config["num_hidden_layers"], config["intermediate_size"]
        return cls(layers, width, inner, keys, config["vocab_size"])

    @property
    def parameters(self) -> int:
        layer = 2 * self.width + 2 * self.key_width + 3 * self.inner
        return self.width * (self.layers * layer + self.vocabulary)

    @property
    def adapter_bytes(self) -> int:
        return 4 * RANK * self.layers * (9 * self.width + 2 * self.key_width + 3 * self.inner)

    def memory(self, tokens: int, learned: int, number_bytes: int, *, recomputing: bool) -> int:
        """Bytes for a step of so many tokens, of which so many are learned."""
        layer = tokens * (20 * self.width + 6 * self.inner + tokens) * number_bytes
        inputs = tokens * self.width * number_bytes
        activations = 2 * layer + self.layers * inputs if recomputing else self.layers * layer
        logits = 14 * learned * self.vocabulary
        weights = self.parameters * number_bytes + 5 * self.adapter_bytes
        return _LIBRARIES + weights + activations + logits


def must_recompute(
    network: Network, tokens: int, learned: int, number_bytes: int, free: int, where: str
) -> bool:
    """Whether only the slower way, which keeps no activations, fits. Raises if neither does."""
    quick, frugal = (
        network.memory(tokens, learned, number_bytes, recomputing=way) for way in (False, True)
    )
    if frugal > free:
        raise SetupError(
            f"There is too little memory: training needs about {_size(frugal)} {where}, for steps "
            f"of up to {tokens:,} tokens, and {_size(free)} is free. Close other programs, leave "
            "out the longest runs, or choose a smaller --base."
        )
    return quick > free


def free_memory() -> int:
    import psutil

    free: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # there is no container, or its limit is "max"
        limit = int((_CONTAINER / "memory.max").read_text())
        return min(free, limit - psutil.Process().memory_info().rss)
    return free


def require_disk(needs: Mapping[Path, int]) -> None:
    """`needs` has bytes by folder. Folders on one disk share its space."""
    totals = Counter[int]()
    for folder, size in needs.items():
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        disk, free = existing.stat().st_dev, shutil.disk_usage(existing).free
        totals[disk] += size
        if totals[disk] > free:
            raise SetupError(
                f"There is too little disk space: tuning needs about {_size(totals[disk])} on the "
                f"disk of {folder}, and {_size(free)} is free."
            )


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{max(count, 0) / 1e6:.0f} MB"
