"""The three shapes, as one strategy."""

from collections.abc import Sequence

from planloop.core.context import Context
from planloop.core.status import Status, Stop
from planloop.jobs.research import report
from planloop.jobs.research.brief import SOLE_TITLE, Brief
from planloop.jobs.research.drafts import Draft, drafts_of
from planloop.jobs.research.evidence import Ledger
from planloop.jobs.research.findings import Findings, assess
from planloop.jobs.research.inquiry import Inquiry
from planloop.jobs.research.pipeline import by_rule, plan, write
from planloop.jobs.research.search import Log, Searcher, is_reader, query_parameter
from planloop.util.terminal import printable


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
        self.findings = assess(self.brief, drafts, self.searches, ctx.usage)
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
