"""Tools as a program sees them: Python functions, whose writes are not repeated unawares."""

import keyword
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from planloop.core.effects import Write
from planloop.core.tools import Tool
from planloop.util.values import JsonObject, digest

#: The keyword that marks a repeat of an earlier program's write as meant.
AGAIN = "_again"
#: The functions that every program has, beside the tools.
BUILT_INS = ("finish", "parallel", "ask", "explore")


def identifier(name: str) -> str:
    """The name as Python can write it."""
    plain = re.sub(r"\W|^(?=\d)", "_", name)
    return f"{plain}_" if keyword.iskeyword(plain) else plain


class Functions:
    """The names that a program may call. A tool keeps its name, and a built-in gives way.

    Args:
        helpers: More built-ins.
        marks: Keywords that any call of a tool may have, and that are not the tool's.
    """

    def __init__(
        self, tools: Mapping[str, Tool], helpers: Collection[str] = (), marks: Collection[str] = ()
    ) -> None:
        self.marks = {AGAIN, *marks}
        self.tools: dict[str, Tool] = {}
        self.built_ins: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self.add(tools)
        #: Each built-in's name here, and what each such name stands for.
        self.own = {name: self._free(name) for name in (*BUILT_INS, *helpers)}
        self.built_ins = {here: name for name, here in self.own.items()}

    def add(self, tools: Mapping[str, Tool]) -> list[Tool]:
        """Name those that are new, and return them."""
        new = [tool for tool in tools.values() if tool.name not in self._names]
        # A tool whose name Python can write comes first, so that `a-b` cannot displace `a_b`.
        for tool in sorted(new, key=lambda tool: identifier(tool.name) != tool.name):
            name = self._names[tool.name] = self._free(identifier(tool.name))
            self.tools[name] = tool
        return new

    def _free(self, name: str) -> str:
        while name in self or name == "print":
            name += "_"
        return name

    def __contains__(self, name: str) -> bool:
        return name in self.tools or name in self.built_ins

    def writes(self, name: str) -> bool:
        if self.built_ins.get(name) == "explore":
            return not all(tool.read_only for tool in self.tools.values())
        return name in self.tools and not self.tools[name].read_only

    def orders_in(self, text: str) -> dict[str, list[str]]:
        """The parameters, in order, of each tool that a text names."""
        named = (self.tools.get(word) for word in dict.fromkeys(re.findall(r"\w+", text)))
        return {tool.name: list(tool.parameters.get("properties", {})) for tool in named if tool}

    def name_of(self, tool: str) -> str:
        return self._names.get(tool) or identifier(tool)


def arguments(
    tool: Tool,
    positional: Sequence[Any],
    keywords: Mapping[str, Any],
    order: Sequence[str] | None = None,
) -> JsonObject:
    """A call's arguments by the tool's own names for them. Raises TypeError."""
    names = list(tool.parameters.get("properties", {}))
    order = names if order is None else order
    if len(positional) > len(order):
        raise TypeError(f"it takes at most {len(order)} by position, and got {len(positional)}")
    named = dict(zip(order, positional, strict=False))
    spelled = {identifier(name): name for name in names} | {name: name for name in names}
    for written, value in keywords.items():
        if (name := spelled.get(written, written)) in named:
            raise TypeError(f"{written} is given twice")
        named[name] = value
    return named


class Repeats:
    def __init__(self) -> None:
        self._fingerprints: dict[str, list[str]] = {}

    def find(self, earlier: Sequence[Write], tool: Tool, args: JsonObject) -> Write | None:
        """The write that this call repeats, if it is the model that must choose what to do."""
        if tool.read_only or tool.situated:
            return None
        earlier = [write for write in earlier if write.tool == tool.name]
        wanted = _fingerprint(tool, args) if earlier else None
        for write in reversed(earlier):
            if write.path not in self._fingerprints:
                self._fingerprints[write.path] = [_fingerprint(tool, one) for one in write.forms]
            if wanted in self._fingerprints[write.path]:
                # Only the user can allow a write of unknown effect, and the context asks.
                return None if write.result.effect == "unknown" and not tool.composite else write
        return None


def _fingerprint(tool: Tool, args: JsonObject) -> str:
    """The same for two calls that differ only in defaults and types."""
    try:
        return digest(tool.as_bound(args, tool.bind(args)))
    except Exception:
        return digest(args)
