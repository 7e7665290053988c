"""What a run's calls have changed. Whatever decides that a call may be made again reads this."""

from collections.abc import Iterable
from dataclasses import dataclass

from planloop.core.events import ToolCalled, ToolReturned
from planloop.core.results import Effect, ErrorKind, ToolResult, default_effect, without_snapshot
from planloop.core.tools import Tool
from planloop.core.values import JsonObject, show_call
from planloop.core.window import clip

# The facts that stand for a kind of error in a trace that has no `error_kind`.
_KIND_BY_FACT = {
    "denied": ErrorKind.DENIED,
    "lapsed": ErrorKind.LAPSED,
    "lost": ErrorKind.LOST,
    "timed_out": ErrorKind.TIMEOUT,
    "refused": ErrorKind.REFUSED,
}


@dataclass(frozen=True, kw_only=True)
class Write:
    """A call that changed something, or may have.

    Attributes:
        path: Its address in the trace.
        tool: The tool's name.
        args: Its arguments.
        result: What it gave. Its `effect` is `done` or `unknown`.
        plan: The number of the plan or program that made it.
    """

    path: str
    tool: str
    args: JsonObject
    result: ToolResult
    plan: int | None = None

    def is_call(self, tool: Tool, args: JsonObject) -> bool:
        """Whether calling that tool with those arguments would make this write again."""
        return self.tool == tool.name and tool.same_call(self.args, args)

    def __str__(self) -> str:
        call = clip(show_call(self.tool, self.args), 300)
        doubt = "(effect unknown) " if self.result.effect == "unknown" else ""
        return f"{call} -> {doubt}{clip(' '.join(without_snapshot(self.result).split()), 200)}"


def effect_of(call: ToolCalled, result: ToolReturned | None) -> Effect:
    """A recorded call's effect. It may have no result, or one that does not state its effect."""
    if result and result.effect:
        return result.effect
    if result is None or result.facts.get("skipped"):
        return "unknown" if call.counted and not call.read_only else "none"
    if result.facts.get("refused") or (result.outcome == "error" and not call.counted):
        return "none"
    return default_effect(result.outcome, read_only=call.read_only)


def error_kind_of(result: ToolReturned) -> str | None:
    if result.error_kind or result.outcome != "error":
        return result.error_kind
    kinds = (kind for fact, kind in _KIND_BY_FACT.items() if result.facts.get(fact))
    return next(kinds, ErrorKind.TOOL_ERROR).value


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
