"""The line after a task that points a small model to the tools and numbers in it."""

from collections.abc import Sequence

from planloop.core.tools import Tool
from planloop.strategies.prompts import HINT
from planloop.strategies.small.examples import is_search
from planloop.strategies.small.grammar import is_arithmetic
from planloop.strategies.small.relevance import named_tools, written_numbers


def hints_for(task: str, tools: Sequence[Tool]) -> list[str]:
    if len(tools) <= 2:
        return []
    # A write is never suggested: "do not delete it" names a tool too.
    question = task.rstrip().endswith("?")
    reads = [tool for tool in tools if tool.read_only or (question and tool.returns)]
    names = [t.name for t in named_tools(task, reads) if not (is_search(t) or t.situated)]
    return names + (written_numbers(task) if any(map(is_arithmetic, tools)) else [])


def hinted(task: str, hints: Sequence[str]) -> str:
    return task + (HINT.format(hints=", ".join(hints)) if hints else "")
