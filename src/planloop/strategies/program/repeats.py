"""Finds the writes that a program would make again after an earlier program."""

from collections.abc import Sequence

from planloop.core.effects import Write
from planloop.core.tools import Tool
from planloop.util.values import JsonObject, digest, to_json


class Repeats:
    def __init__(self) -> None:
        self._fingerprints: dict[str, str] = {}

    def find(self, earlier: Sequence[Write], tool: Tool, args: JsonObject) -> Write | None:
        """The write that this call repeats, if it is the model that must choose what to do."""
        if tool.read_only or tool.situated:
            return None
        earlier = [write for write in earlier if write.tool == tool.name]
        wanted = _fingerprint(tool, args) if earlier else None
        for write in reversed(earlier):
            if write.path not in self._fingerprints:
                self._fingerprints[write.path] = _fingerprint(tool, write.args)
            if self._fingerprints[write.path] == wanted:
                # Only the user can allow a write of unknown effect, and the context asks.
                return None if write.result.effect == "unknown" and not tool.composite else write
        return None


def _fingerprint(tool: Tool, args: JsonObject) -> str:
    """The same for two calls that differ only in defaults and types."""
    try:
        return digest(to_json(tool.bind(args)))
    except Exception:
        return digest(args)
