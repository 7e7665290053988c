"""Builds the tools that a command's options ask for."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from planloop.agent.setup import ToolLike, with_free_names
from planloop.cli.loading import Loader
from planloop.core.checks import Check
from planloop.core.values import JsonObject
from planloop.toolsets import MCP, Documents


@dataclass(frozen=True, kw_only=True)
class Wanted:
    docs: Sequence[str] = ()
    tools: Sequence[str] = ()
    mcp: Sequence[str] = ()

    @classmethod
    def from_record(cls, command: JsonObject) -> "Wanted":
        return cls(**{f.name: command[f.name] for f in fields(cls) if f.name in command})


@dataclass(frozen=True)
class Equipped:
    tools: list[ToolLike]
    #: The options for the trace, with any secret hidden.
    record: JsonObject
    #: The check that comes with a toolset, for a run that has none of its own.
    check: Check | None = None


def equip(wanted: Wanted, task: str, loader: Loader, leave_out: Collection[object]) -> Equipped:
    tools: list[ToolLike] = []
    for file in wanted.tools:
        tools += loader.tools(Path(file), leave_out=leave_out)
    for folder in wanted.docs:
        tools.append(with_free_names(Documents(folder), "docs", tools))
    servers = [with_free_names(MCP(server), "mcp", tools) for server in wanted.mcp]
    record = {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(wanted).items()}
    return Equipped([*tools, *servers], record | {"mcp": [str(server) for server in servers]})
