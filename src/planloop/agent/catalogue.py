"""Keeps a prompt from growing with the number of tools. Every tool can still be called."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache
from re import sub
from typing import Any

from planloop.core.briefing import ToolIndex
from planloop.core.context import Context
from planloop.core.results import ToolResult
from planloop.core.tools import Tool, make_tool, tool
from planloop.util.fulltext import parse, words

#: How many are listed in the prompt, and how many one search gives.
LISTED, FOUND = 15, 10
_SUBJECTS = 40


def with_index(tools: Mapping[str, Tool], task: str) -> tuple[dict[str, Tool], ToolIndex]:
    """The tools with the two that reach the unlisted ones, and what the prompt has of them all."""

    @tool(read_only=True)
    async def find_tools(keywords: str) -> str:
        """The signatures of the tools that best match some keywords, or a tool's name."""
        found = best_for(keywords, tools.values(), FOUND)
        return "\n".join(f"{one.listing}{'' if one.read_only else ' [write]'}" for one in found)

    async def use_tool(ctx: Context, name: str, arguments: dict[str, Any]) -> ToolResult:
        """Call a tool that you have found."""
        return await ctx.call(name, arguments)

    find, use = (_beside(tools, make_tool(function)) for function in (find_tools, use_tool))
    subjects = Counter(word for name in tools for word in dict.fromkeys(_spaced(name).split()))
    text = (
        f"There are {len(tools):,} tools, and only the likeliest are listed. If you need another, "
        f"look it up with {find.name} first. Common words in their names: "
        f"{', '.join(word for word, _ in subjects.most_common(_SUBJECTS))}."
    )
    listed = [one.name for one in best_for(task, tools.values(), LISTED)]
    index = ToolIndex(listed=[*listed, find.name], dispatcher=use.name, text=text)
    return {**tools, find.name: find, use.name: replace(use, built_in=True)}, index


def _beside(tools: Collection[str], own: Tool) -> Tool:
    while own.name in tools:
        own = replace(own, name=f"{own.name}_")
    return own


def best_for(text: str, tools: Collection[Tool], count: int) -> list[Tool]:
    """By the rarity of the words that they share with the text. A name's words count double."""
    wanted = {word for term in parse(_spaced(text)).terms for word in term.split()}
    vocabularies = [_vocabulary(one.name, one.description) for one in tools]
    having = Counter(word for _, every in vocabularies for word in every & wanted)
    rarity = {word: math.log1p(len(tools) / times) for word, times in having.items()}
    scores = [
        sum(rarity[word] * (1 + (word in named)) for word in sorted(every & wanted))
        + (math.inf if one.name == text.strip() else 0)
        for one, (named, every) in zip(tools, vocabularies, strict=True)
    ]
    ranked = sorted(zip(scores, tools, strict=True), key=lambda pair: -pair[0])
    return [one for score, one in ranked[:count] if score]


@lru_cache(10_000)
def _vocabulary(name: str, description: str) -> tuple[frozenset[str], frozenset[str]]:
    named = frozenset(words(_spaced(name)))
    return named, named.union(words(description))


def _spaced(name: str) -> str:
    return sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", name).lower()
