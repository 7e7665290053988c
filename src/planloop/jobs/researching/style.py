"""The one place where the research job learns what differs for a small model."""

from collections.abc import Collection, Mapping, Sequence

from planloop.core.context import Context
from planloop.core.model import Request
from planloop.jobs.researching import prompts
from planloop.jobs.researching.brief import Brief
from planloop.jobs.researching.evidence import Passage
from planloop.jobs.researching.relevance import bears_on
from planloop.jobs.researching.small import SmallProtocol, grammar
from planloop.util.schemas import closed_object
from planloop.util.values import JsonObject

_SMALL_PLANNED = 3


class Style:
    #: A protocol to use in place of `json` when the only thing to do is to search.
    search_protocol: type[SmallProtocol] | None = None

    def queries_schema(self, brief: Brief) -> JsonObject | None:
        return None

    def shows(self, passage: Passage, titles: Sequence[str], brief: Brief) -> bool:
        return True

    def write_request(
        self, ctx: Context, task: str, citable: Mapping[str, Collection[str]]
    ) -> Request:
        return Request(messages=ctx.opening(prompts.RULES, task))


class _SmallStyle(Style):
    search_protocol = SmallProtocol

    def queries_schema(self, brief: Brief) -> JsonObject:
        words = {"type": "string", "minLength": 3, "maxLength": 80}
        if brief.sections:
            return closed_object(dict.fromkeys(brief.sections, words))
        section = closed_object({"title": words, "query": words})
        return {"type": "array", "items": section, "minItems": 2, "maxItems": _SMALL_PLANNED}

    def shows(self, passage: Passage, titles: Sequence[str], brief: Brief) -> bool:
        return any(bears_on(passage, title, brief) for title in titles)

    def write_request(
        self, ctx: Context, task: str, citable: Mapping[str, Collection[str]]
    ) -> Request:
        messages = ctx.opening(prompts.SMALL_RULES, task, prompts.small_example(len(citable)))
        return Request(messages=messages, grammar=grammar(citable))


def style_of(ctx: Context) -> Style:
    return _SmallStyle() if ctx.briefing.small else Style()
