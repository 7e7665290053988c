"""Notes that are kept across runs: `notebook` holds them, and `index` finds them."""

from planloop.toolsets.memory.toolset import Memory

__all__ = ["Memory"]
