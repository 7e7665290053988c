"""The three shapes of research, as one strategy.

In a pipeline, one model call plans the searches and one writes from what they found. In an
inquiry, the model chooses each search after the last.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.results import ErrorKind, ToolResult, failure
from planloop.core.status import Status, Stop
from planloop.core.tools import Refusal, bind, make_tool, tool
from planloop.jobs.research import prompts, report
from planloop.jobs.research.brief import MAX_PLANNED, SOLE_TITLE, Brief, title_key
from planloop.jobs.research.drafts import Draft, drafts_of, without_citations
from planloop.jobs.research.entailment import judge_claims
from planloop.jobs.research.evidence import Ledger, Passage, listing
from planloop.jobs.research.findings import Findings, assess, claims_in
from planloop.jobs.research.prompts import bears_on, style_of
from planloop.jobs.research.search import Log, Searcher, is_reader, query_parameter
from planloop.strategies.context_window import reading_room, shared_out, within_context
from planloop.strategies.protocols import PROTOCOLS
from planloop.strategies.protocols.base import Action, Move, Protocol
from planloop.strategies.react import Ending, History, Observation, react_loop
from planloop.strategies.replies import NoUsableReply, spoken
from planloop.trace.events import ReplyRejected
from planloop.util.lenient_json import Unreadable, read_value
from planloop.util.terminal import printable
from planloop.util.values import Json, shorten


class Research:
    """Serves one run. Its answer is the report in Markdown."""

    def __init__(self, brief: Brief) -> None:
        self.brief = brief
        #: Set once the report is written, in a resume or a replay too.
        self.findings: Findings | None = None
        self._logs: list[Log] = []

    @property
    def searches(self) -> int:
        return sum(log.searches for log in self._logs)

    async def __call__(self, ctx: Context, task: str) -> str:
        shapes = {"pipeline": self._pipeline, "react": self._react, "hybrid": self._hybrid}
        drafts = await shapes[self.brief.shape](ctx)
        support, unjudged = {}, ""
        try:
            support = await judge_claims(ctx, claims_in(self.brief, drafts))
        except NoUsableReply as stop:
            unjudged = f"Its sentences could not be checked: {stop.reason}"
        findings = assess(self.brief, drafts, support, self.searches, ctx.usage)
        self.findings = replace(findings, unjudged=unjudged)
        for text in self.findings.warnings:
            ctx.warn(printable(text))
        return report.markdown(self.findings)

    async def _pipeline(self, ctx: Context) -> list[Draft]:
        """Plan the searches, make them side by side, and write: two model calls."""
        _require_searches(ctx)
        brief = self.brief
        queries = await plan(ctx, brief)
        logs = {title: self._new_log() for title in queries}
        found = await ctx.gather(
            *(
                Searcher(ctx, brief, [title], logs[title]).search(query)
                for title, query in queries.items()
            )
        )
        ledger, citable = Ledger(), {}
        for title, passages in zip(queries, found, strict=True):
            ledger.add(passages)
            citable[title] = [name for name, one in ledger.passages.items() if one in passages]
        return drafts_of(await write(ctx, brief, ledger, citable), ledger, logs)

    async def _react(self, ctx: Context) -> list[Draft]:
        """One loop for the whole report."""
        return await self._inquire(ctx, self.brief.sections or [SOLE_TITLE], None)

    async def _hybrid(self, ctx: Context) -> list[Draft]:
        """One loop for each section, side by side. Each starts from a search made for it."""
        queries = by_rule(self.brief) if self.brief.sections else await plan(ctx, self.brief)
        loops = (self._inquire(ctx, [title], query) for title, query in queries.items())
        return [draft for drafts in await ctx.gather(*loops) for draft in drafts]

    async def _inquire(
        self, ctx: Context, titles: Sequence[str], first_query: str | None
    ) -> list[Draft]:
        log = self._new_log()
        inquiry = Inquiry(ctx, self.brief, titles, log)
        text = await inquiry.text(first_query)
        return drafts_of(text, inquiry.ledger, dict.fromkeys(titles, log))

    def _new_log(self) -> Log:
        self._logs.append(Log())
        return self._logs[-1]


def _require_searches(ctx: Context) -> None:
    others = [name for name, tool in ctx.tools.items() if not query_parameter(tool)]
    if len(others) == len(ctx.tools):
        raise Stop(
            Status.ERROR,
            "A pipeline needs a tool that searches: one that takes one text and has `search` in "
            "its name. Use the shape hybrid, in which the model can call any tool.",
        )
    if unused := [name for name in others if not is_reader(name, ctx.tools)]:
        ctx.warn(f"A pipeline only searches, so it leaves {', '.join(unused)} unused.")


def by_rule(brief: Brief) -> dict[str, str]:
    """Each section's query, with no model."""
    queries = {title: f"{brief.topic} {title}" for title in brief.sections}
    return queries or {SOLE_TITLE: brief.topic}


async def plan(ctx: Context, brief: Brief) -> dict[str, str]:
    """Each section's query. A bad reply is not asked for again, so that the cost stays fixed."""
    system = prompts.PLAN_QUERIES if brief.sections else prompts.PLAN_SECTIONS
    asked = "\n".join([prompts.subject(brief), *(f"Section: {t}" for t in brief.sections)])
    request = Request(
        messages=ctx.opening(system, asked),
        schema=style_of(ctx).queries_schema(brief),
        max_tokens=ctx.briefing.plan_tokens,
    )
    reply = await ctx.send(request, "plan")
    try:
        planned = _read(spoken(reply))
    except Unreadable as problem:
        ctx.note(ReplyRejected(reason=f"{problem}, so the searches are made by rule"))
        return by_rule(brief)
    if not brief.sections:
        return dict(list(planned.values())[:MAX_PLANNED])
    queries = {key: query for key, (_, query) in planned.items()}
    return {title: queries.get(title_key(title), rule) for title, rule in by_rule(brief).items()}


def _read(text: str) -> dict[str, tuple[str, str]]:
    opening = re.search(r"[\[{]", text)
    value = read_value(text, opening.start())[0] if opening else None
    if isinstance(value, dict):
        inner = next((one for one in value.values() if isinstance(one, list | dict)), value)
        value = (
            [{"title": k, "query": v} for k, v in inner.items()]
            if isinstance(inner, dict)
            else inner
        )
    planned: dict[str, tuple[str, str]] = {}
    for item in value if isinstance(value, list) else ():
        fields = item if isinstance(item, dict) else {"title": item}
        query = _text(fields.get("query") or fields.get("question"), 400)
        title = _text(without_citations(_text(fields.get("title"), 200) or query), 200)
        if title_key(title):
            planned.setdefault(title_key(title), (title, query or title))
    if not planned:
        raise Unreadable("the plan is not JSON with a title and a query for each section")
    return planned


def _text(value: Json, limit: int) -> str:
    return shorten(" ".join(value.split()), limit) if isinstance(value, str) else ""


async def write(
    ctx: Context, brief: Brief, ledger: Ledger, citable: Mapping[str, Collection[str]]
) -> str:
    """`citable` has each section's title, with the ids of the passages that were found for it."""
    lines, titles = listing(ledger.passages), list(citable)
    if not lines:
        return prompts.NOT_FOUND

    async def ask(room: int | None) -> Message:
        shown = "\n".join(["Passages:", *(shared_out(lines, room) if room else lines)])
        task = prompts.task(brief, titles, shown)
        return await ctx.send(style_of(ctx).write_request(ctx, task, citable), "write")

    try:
        return spoken(await within_context(ctx, sum(map(len, lines)), ask))
    except Unreadable as problem:
        raise Stop(Status.STUCK, f"The model's report could not be used: {problem}.") from None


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
