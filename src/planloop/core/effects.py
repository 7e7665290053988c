"""What a run's calls have changed. Whatever decides that a call may be made again reads this."""

from asyncio import Future
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from planloop.core.results import Effect, ToolResult, without_snapshot
from planloop.core.tools import Tool
from planloop.core.window import clip
from planloop.util.values import JsonObject, show_call


@dataclass(frozen=True, kw_only=True)
class Write:
    """A call that changed something, or may have.

    Attributes:
        path: Its address in the trace.
        tool: The tool's name.
        args: Its arguments.
        result: What it gave. Its `effect` is `done` or `unknown`.
        plan: The number of the plan or program that made it.
        proposed: The model's own arguments, if an approver changed them.
    """

    path: str
    tool: str
    args: JsonObject
    result: ToolResult
    plan: int | None = None
    proposed: JsonObject | None = None
    #: The threads in which it went on after it timed out.
    _threads: Sequence[Future[Any]] = field(default=(), repr=False, compare=False)

    def is_call(self, tool: Tool, args: JsonObject) -> bool:
        """Whether calling that tool with those arguments would make this write again."""
        return self.tool == tool.name and any(map(tool.same_as(args), self.forms))

    @property
    def forms(self) -> list[JsonObject]:
        return [self.args] if self.proposed is None else [self.args, self.proposed]

    def __str__(self) -> str:
        call = clip(show_call(self.tool, self.args), 300)
        doubt = "(effect unknown) " if self.result.effect == "unknown" else ""
        return f"{call} -> {doubt}{clip(' '.join(without_snapshot(self.result).split()), 200)}"


def combined(effects: Iterable[Effect | None]) -> Effect:
    """The effect of several calls together."""
    found = set(effects)
    if "unknown" in found:
        return "unknown"
    return "done" if "done" in found else "none"


def list_writes(writes: Iterable[Write], most: int = 50) -> str:
    """Writes for a model to read, one a line. Those of unknown effect are never left out."""
    every = list(writes)
    shown = [
        write
        for index, write in enumerate(every)
        if index >= len(every) - most or write.result.effect == "unknown"
    ]
    left_out = [f"- ({len(every) - len(shown):,} earlier ones)"] if len(shown) < len(every) else []
    return "\n".join([*left_out, *(f"- {write}" for write in shown)])
