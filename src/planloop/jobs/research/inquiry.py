"""The loop in which the model chooses each search after the last, and then writes."""

from collections.abc import Sequence
from dataclasses import replace

from planloop.core.arguments import Refusal, bind
from planloop.core.context import Context
from planloop.core.results import ErrorKind, ToolResult, failure
from planloop.core.tools import make_tool, tool
from planloop.jobs.research import prompts
from planloop.jobs.research.brief import Brief
from planloop.jobs.research.evidence import Ledger, Passage, listing
from planloop.jobs.research.pipeline import write
from planloop.jobs.research.search import Log, Searcher, is_reader
from planloop.jobs.research.style import bears_on, style_of
from planloop.strategies.context_window import reading_room
from planloop.strategies.history import History
from planloop.strategies.protocols import PROTOCOLS
from planloop.strategies.protocols.base import Action, Move, Protocol
from planloop.strategies.react import Ending, Observation, react_loop


@tool(read_only=True)
def search(query: str) -> None:
    """Search all of the sources for passages. A few keywords work best."""


class Inquiry:
    """One conversation. It has one `search`, which stands for that of every source."""

    def __init__(self, ctx: Context, brief: Brief, titles: Sequence[str], log: Log) -> None:
        self._ctx, self._brief, self._titles = ctx, brief, titles
        self.ledger = Ledger()
        self.searcher = Searcher(ctx, brief, titles, log)
        self._others = {n: t for n, t in ctx.tools.items() if n not in self.searcher.sources}
        name = "search"
        while name in self._others:
            name += "_"
        self._search = replace(make_tool(search), name=name)
        self._calls_left = brief.max_searches

    async def text(self, first_query: str | None) -> str:
        """Research the sections, and return what the model writes for them."""
        seen = f"Make at most {self._brief.max_searches} searches, one at a time."
        if first_query and self.searcher.sources:
            seen = (await self._find(first_query)).text
        answer = await self._loop(prompts.task(self._brief, self._titles, seen))
        return answer or await write(self._ctx, self._brief, self.ledger, self._citable())

    def _citable(self) -> dict[str, list[str]]:
        """The ids that a small model's grammar offers for each section."""
        found = self.ledger.passages.items()
        return {
            title: [name for name, passage in found if bears_on(passage, title, self._brief)]
            for title in self._titles
        }

    async def _loop(self, task: str) -> str | None:
        """The model's text; None if it would not stop searching, was unreadable or has nothing."""
        ctx, protocol = self._setting()

        def is_hopeless() -> bool:
            return len(ctx.tools) == 1 and self._searched_in_vain

        async def act(move: Move) -> Observation:
            if not any(map(self._has_room, move.actions)):
                return Observation(ending=Ending())
            # In turn, so that passages get the same ids in a replay.
            results = [await self._act(action) for action in move.actions]
            return Observation(results, ending=Ending() if is_hopeless() else None)

        if is_hopeless():
            return None
        history, steps = History(ctx, protocol, task, "step"), self._brief.max_steps
        ending = await react_loop(ctx, history, act, max_steps=steps, forgives=False)
        text: str | None = ending.answer
        return text

    @property
    def _searched_in_vain(self) -> bool:
        searcher = self.searcher
        return bool(searcher.sources) and not searcher.searches_left and not self.ledger.passages

    def _setting(self) -> tuple[Context, Protocol]:
        ctx, briefing = self._ctx, self._ctx.briefing
        only_searches = all(is_reader(name, ctx.tools) for name in self._others)
        searching = {self._search.name: self._search} if self.searcher.sources else {}
        simpler = style_of(ctx).search_protocol
        if simpler and briefing.protocol == "json" and searching and only_searches:
            protocol = simpler(
                self._citable, lambda: self.searcher.searches_left, self._search.name
            )
            return ctx.derive(tools=searching), protocol
        rules = f"{prompts.RULES}\nIf a search finds too little, try other words before you write."
        instructions = "\n\n".join(filter(None, [rules, briefing.instructions]))
        briefing = replace(briefing, instructions=instructions)
        ctx = ctx.derive(tools=searching | self._others, briefing=briefing)
        return ctx, PROTOCOLS[briefing.protocol]

    def _has_room(self, action: Action) -> bool:
        searches = action.tool == self._search.name or action.tool in self.searcher.sources
        return (self.searcher.searches_left if searches else self._calls_left) > 0

    async def _act(self, action: Action) -> ToolResult:
        if not self._has_room(action):
            return failure(prompts.NO_SEARCHES_LEFT, ErrorKind.REFUSED, effect="none")
        if action.tool != self._search.name and action.tool not in self.searcher.sources:
            return await self._call(action)
        try:
            query = " ".join(bind(self._search, action.args)["query"].split())
        except Refusal as refusal:
            return failure(str(refusal), ErrorKind.BAD_ARGUMENTS, effect="none")
        if not query or self.searcher.has_tried(query):
            self.searcher.log.queries.append(query)  # it counts, or nothing would end the repeats
            return self._shown([], "That finds nothing new: use other words.")
        return await self._find(query)

    async def _find(self, query: str) -> ToolResult:
        log = self.searcher.log
        before = len(log.queries)
        passages = await self.searcher.search(query)
        tried = " and ".join(f'"{text}"' for text in log.queries[before:])
        failed = self.searcher.failures_of(log.queries[before:])
        if passages or not failed:
            note = f"Passages for {tried}:" if passages else f"Nothing was found for {tried}."
            return self._shown(passages, note, *(f"A source failed: {why}" for why in failed))
        return replace(
            self._shown([], f"The search for {tried} failed: {' '.join(failed)}"), outcome="error"
        )

    async def _call(self, action: Action) -> ToolResult:
        self._calls_left -= 1
        result, passages = await self.searcher.call(action.tool, action.args)
        if not passages:
            said = result.outcome != "ok" or result.value is None
            return result if said else ToolResult(text="Nothing was found.")
        room, after = reading_room(self._ctx), ""
        if isinstance(result.value, str) and len(result.value) > room:
            start, after = str(action.args.get("start", 0)), "[The rest is cut.]"
            if is_reader(action.tool, self._ctx.tools) and start.isdecimal():
                after = f"[To read on, use start={int(start) + room}.]"
        return self._shown(passages, "Passages:", after)

    def _shown(self, passages: Sequence[Passage], before: str, *after: str) -> ToolResult:
        new = self.ledger.add(passages)
        again = [name for name, one in self.ledger.passages.items() if one in passages]
        again = [name for name in again if name not in new]
        lines = [
            before,
            *listing(new),
            f"Seen before: {', '.join(again)}." if again else "",
            *after,
        ]
        if self.searcher.sources and not self.searcher.searches_left:
            lines.append(prompts.NO_SEARCHES_LEFT)
        return ToolResult(text="\n".join(filter(None, lines)))
