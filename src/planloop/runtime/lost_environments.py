"""Keeps a resumed run from acting blindly on an environment that did not survive."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace

from planloop.core.addresses import follows
from planloop.core.results import ErrorKind, ToolResult, failure, refusal

_LOST = (
    "Not run: the run was interrupted, and this tool's environment was lost. It has been opened "
    "afresh, so whatever was under way in it is gone. Check what has taken effect before you "
    "repeat anything."
)
_STALE = "Not run: it was chosen before its environment was lost."


@dataclass
class _Loss:
    observe: Callable[[], Awaitable[ToolResult | None]]
    #: Where the model was told of it.
    path: str | None = None
    depth: int = 0
    #: The last plan that was written in ignorance of it.
    plan: int = -1
    #: The model has been asked since it was told.
    known: bool = False


class LostEnvironments:
    """One agent's lost environments, by the names of their tools."""

    def __init__(self) -> None:
        self._by_tool: dict[str, _Loss] = {}
        self._latest_plan = -1

    def add(
        self, tools: Iterable[str], observe: Callable[[], Awaitable[ToolResult | None]]
    ) -> None:
        self._by_tool |= dict.fromkeys(tools, _Loss(observe))

    def note_plan(self, plan: int) -> None:
        self._latest_plan = max(self._latest_plan, plan)

    def note_reply(self, path: str, depth: int) -> None:
        """Only a call that comes after the news counts, and not one inside some other tool."""
        for loss in self._by_tool.values():
            if loss.path is not None and depth <= loss.depth and follows(path, loss.path):
                loss.known = True

    async def bar(self, tool: str, path: str, depth: int, plan: int | None) -> ToolResult | None:
        """The call's result, if it may not run."""
        if (loss := self._by_tool.get(tool)) is None:
            return None
        if loss.path is not None:
            stale = not loss.known or (plan is not None and plan <= loss.plan)
            return refusal(_STALE, ErrorKind.LOST, lost=True) if stale else None
        loss.path, loss.depth, loss.plan = path, depth, self._latest_plan
        seen = await loss.observe() or ToolResult()
        news = failure("\n\n".join(filter(None, [_LOST, seen.text])), ErrorKind.LOST, effect="none")
        moved = {"snapshot_at": len(_LOST) + 2} if "snapshot" in seen.facts else {}
        return replace(news, images=seen.images, facts=seen.facts | moved | {"lost": True})
