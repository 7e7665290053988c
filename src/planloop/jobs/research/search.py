"""Puts queries to every source, and keeps "it failed" apart from "it found nothing".

A query that finds nothing is reworded by rule. Most engines want every word, so some are dropped.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from planloop.core.context import Context, Origin
from planloop.core.results import ToolResult
from planloop.core.tools import Tool
from planloop.jobs.research.brief import Brief
from planloop.jobs.research.evidence import Passage, passages_in
from planloop.jobs.research.prompts import style_of
from planloop.strategies.context_window import reading_room
from planloop.util.fulltext import parse, words
from planloop.util.values import Json, shorten

_OPERATOR = re.compile(r"(?<!\S)(?:-\S+|(?:site|filetype|intitle|inurl|before|after):\S*)")
_WORD = re.compile(r"\w+(?:[.'’-]\w+)*")
# They say what kind of answer is wanted, and the page that has it seldom uses them.
_FILLER = frozenset(
    words("latest recent recently last past week weekly month monthly daily today summary overview")
    + words("report information details explain describe")
)

_SEARCHING = re.compile(r"search|^find(?![a-z])", re.IGNORECASE)
_CHANGING = re.compile(r"delete|remove|replace|save|create|add(?![a-z])|clear|update", re.I)
_QUERY_NAMES = ("query", "q", "question", "keywords", "term", "terms")


def rewordings(query: str, topic: str, count: int) -> list[str]:
    """Up to `count` other queries, the closest first: its keywords, then fewer of them.

    The last of several is made from the topic, since the word at fault may be in all of the rest.
    """
    own = _keywords(query)
    closer = [" ".join(some) for some in (own, _longest(own, 2), _longest(own, 1))]
    same = ("", " ".join(query.split()).casefold())
    closer = [text for text in dict.fromkeys(closer) if text.casefold() not in same]
    widest = " ".join(_longest(_keywords(topic), 2))
    if widest.casefold() in (*same, *map(str.casefold, closer[: count - 1])):
        return closer[:count]
    return [*closer[: max(count - 1, 1)], widest][:count]


def _keywords(text: str) -> list[str]:
    text = _OPERATOR.sub(" ", text)
    telling = set(parse(text).terms) - _FILLER
    found = {word.casefold(): word for word in _WORD.findall(text)}
    return [
        word
        for word in found.values()
        if re.search(r"[^\W\d]", word) and (not word.isascii() or telling & set(words(word)))
    ]


def _longest(keywords: list[str], count: int) -> list[str]:
    """Length stands in for rarity, which only the source knows."""
    kept = sorted(keywords, key=len, reverse=True)[: min(count, len(keywords) - 1) or 1]
    return [word for word in keywords if word in kept]


def query_parameter(tool: Tool) -> str | None:
    """Where the query goes, if this is a tool that code may search with, unasked by the model."""
    required = tool.parameters.get("required", [])
    if len(required) != 1 or not tool.takes_text(required[0]) or tool.needs_approval:
        return None
    named = _SEARCHING.search(tool.name.replace("research", "")) and not _CHANGING.search(tool.name)
    return required[0] if named or (tool.read_only and required[0] in _QUERY_NAMES) else None


def is_reader(name: str, tools: Mapping[str, Tool]) -> bool:
    """Whether a tool only opens what its toolset's `search` found."""
    stem = re.fullmatch(r"(.*)(read|lookup)", name)
    return stem is not None and f"{stem[1]}search" in tools


@dataclass
class Log:
    """How the search for one section, or for a whole report, went."""

    queries: list[str] = field(default_factory=list)
    #: Each query counts once for each source.
    searches: int = 0
    #: By tool and query, what went wrong. An answer to another query does not make up for it.
    failures: dict[tuple[str, str], str] = field(default_factory=dict)
    found: int = 0
    too_old: bool = False


class Searcher:
    def __init__(self, ctx: Context, brief: Brief, titles: Sequence[str], log: Log) -> None:
        self._ctx, self._brief, self._titles = ctx, brief, titles
        # As steps of one plan, sections may make the same search without that being a loop.
        self._label = Origin(0, shorten(titles[0], 30) if len(titles) == 1 else "report")
        self.sources = {n: p for n, tool in ctx.tools.items() if (p := query_parameter(tool))}
        self.log = log

    @property
    def searches_left(self) -> int:
        return self._brief.max_searches - len(self.log.queries) if self.sources else 0

    def has_tried(self, query: str) -> bool:
        """Whether every source has answered this query."""
        made = query.casefold() in map(str.casefold, self.log.queries)
        return made and not self.failures_of([query])

    def failures_of(self, queries: Collection[str]) -> list[str]:
        return sorted({why for (_, query), why in self.log.failures.items() if query in queries})

    async def search(self, query: str) -> list[Passage]:
        """Search every source, and by rule reword the query for those that have nothing.

        Where the model can reword too, that is done once, and only if no source had anything.
        """
        alone = self._brief.shape == "pipeline"
        others = rewordings(query, self._brief.topic, self.searches_left - 1 if alone else 1)
        queries = [query, *(text for text in others if not self.has_tried(text))]
        asked, found = list(self.sources), []
        for text in queries[: self.searches_left]:
            self.log.queries.append(text)
            self.log.searches += len(asked)
            calls = (self.call(name, {self.sources[name]: text}) for name in asked)
            answers = dict(zip(asked, await self._ctx.gather(*calls), strict=True))
            found += [passage for _, passages in answers.values() for passage in passages]
            asked = [n for n, (got, some) in answers.items() if got.outcome != "error" and not some]
            if not asked or (found and not alone):
                break
        return found

    async def call(self, name: str, args: Json) -> tuple[ToolResult, list[Passage]]:
        """Call any tool. Its passages are those that are recent and fit the reading window."""
        result = await self._ctx.call(name, args, origin=self._label)
        self._note(name, args, result)
        room, since = reading_room(self._ctx), str(self._brief.since or "")
        every = passages_in(result, name, args, room)
        recent = [passage for passage in every if (passage.date or since) >= since]
        sizes = accumulate(len(passage.text) for passage in recent)
        kept = [passage for passage, size in zip(recent, sizes, strict=True) if size <= room]
        self.log.too_old |= len(recent) < len(every) or bool(result.facts.get("older"))
        self.log.found += len(kept)
        style = style_of(self._ctx)
        return result, [p for p in kept if style.shows(p, self._titles, self._brief)]

    def _note(self, name: str, args: Json, result: ToolResult) -> None:
        tools, parameter = self._ctx.tools, self.sources.get(name)
        # Bad arguments or a wrong name from the model say nothing about the source.
        mistaken = result.facts.get("refused") or name not in tools or is_reader(name, tools)
        if mistaken and not parameter:
            return
        key, partly = (name, args[parameter] if parameter else ""), result.facts.get("failures")
        if isinstance(partly, list) and partly:
            self.log.failures[key] = shorten("; ".join(map(str, partly)), 500)
        elif result.outcome == "error":
            self.log.failures[key] = shorten(result.text, 500)
        else:
            self.log.failures.pop(key, None)
