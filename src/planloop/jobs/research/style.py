"""What differs for a small model: a short prompt, an example and a grammar that makes it cite.

Shown a passage, such a model cites it, whatever the section. So it is shown only those whose words
bear on the section.
"""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence

from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.results import ToolResult
from planloop.core.tools import Tool
from planloop.jobs.research import prompts
from planloop.jobs.research.brief import Brief
from planloop.jobs.research.evidence import Passage
from planloop.strategies.protocols.base import Action, Move, Protocol, result_text
from planloop.strategies.replies import spoken
from planloop.toolsets.documents.terms import parse, words
from planloop.util.schemas import closed_object
from planloop.util.values import JsonObject

_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s)$")

_SEARCH = re.compile(rf"{prompts.SEARCH}\s*(\S.*)")
# A full stop and a space would end the sentence, so they can come only with its citation.
_SENTENCE = r'sentence ::= [^\n\[\] #(] ([^\n\[\].] | "." [^\n\[\] ]){8,300} "."? " "?'
_SEARCHING = rf'search ::= "{prompts.SEARCH} " [^\n\[\]]{{3,80}}'
_SMALL_PLANNED = 3


def bears_on(passage: Passage, title: str, brief: Brief) -> bool:
    """Whether it has half of the words that a given title adds to the topic.

    One word, such as "Impact", is a label that the answer need not use; so is a planned title.
    """
    telling = [term for term in parse(title).terms if " " not in term]
    wanted = _stems(telling) - _stems(words(brief.topic))
    if len(wanted) < 2 or title not in brief.sections:
        return True
    return 2 * len(wanted & _stems(words(f"{passage.title} {passage.text}"))) >= len(wanted)


def _stems(some: list[str]) -> set[str]:
    return {_ENDING.sub("", word) for word in some}


def grammar(citable: Mapping[str, Collection[str]], *, may_search: bool = False) -> str:
    """For each section, one or two sentences that each cite one of its ids, or NOT FOUND."""
    rules, parts = [_SENTENCE, _SEARCHING], []
    for index, (title, names) in enumerate(citable.items()):
        cited = f'sentence ({" | ".join(_literal(f"[{name}]") for name in names)}) "."?'
        text = f'{cited} (" " {cited})? | ' if names else ""
        rules.append(f"section{index} ::= {text}{_literal(prompts.NOT_FOUND)}")
        heading = _literal(f"## {title}\n") if len(citable) > 1 else ""
        parts.append(f"{heading} section{index}")
    report = r' "\n"{1,2} '.join(parts)
    return "\n".join([f"root ::= {report}{' | search' if may_search else ''}", *rules])


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


class SmallProtocol(Protocol):
    """A reply is one line that asks for a search, or else the text."""

    def __init__(
        self,
        citable: Callable[[], Mapping[str, Collection[str]]],
        searches_left: Callable[[], int],
        tool: str,
    ) -> None:
        self._citable, self._searches_left, self._tool = citable, searches_left, tool
        self._titles = list(citable())

    def system(self, ctx: Context) -> str:
        return f"{prompts.SMALL_RULES} {prompts.SMALL_SEARCHING}"

    def opening(self, ctx: Context, task: str) -> list[Message]:
        return ctx.opening(self.system(ctx), task, prompts.small_example(len(self._titles)))

    def request(self, ctx: Context, history: Sequence[Message]) -> Request:
        citable, may_search = self._citable(), self._searches_left() > 0
        if may_search and not any(citable.values()):  # left a choice, it gives up at once
            return Request(messages=history, grammar=f"root ::= search\n{_SEARCHING}")
        return Request(messages=history, grammar=grammar(citable, may_search=may_search))

    def read(self, reply: Message, tools: Mapping[str, Tool]) -> Move:
        text = spoken(reply)
        if search := _SEARCH.match(text):
            return Move([Action(self._tool, {"query": search[1]})])
        return Move(answer=text)

    def exchange(self, reply: Message, move: Move, results: Sequence[ToolResult]) -> list[Message]:
        said = [*map(result_text, results), prompts.assignment(self._titles)]
        return [reply, Message("user", "\n\n".join(said))]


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
