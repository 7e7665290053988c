"""Checks a call against its tool. A refusal says what to correct."""

import difflib
from collections.abc import Collection
from typing import Any

from pydantic import ValidationError

from planloop.core.results import ErrorKind, refusal
from planloop.core.status import describe
from planloop.core.tools import Tool
from planloop.util.redaction import mask_credentials
from planloop.util.schemas import explain, problems_of
from planloop.util.values import Json, as_text, shorten


class Refusal(Exception):
    """A call that must not run. The text is for the model."""

    def __init__(self, text: str, kind: ErrorKind = ErrorKind.REFUSED) -> None:
        super().__init__(text)
        self.result = refusal(text, kind)


def no_such_tool(name: str, known: Collection[str]) -> str:
    text = f"There is no tool {shorten(name, 80)!r}."
    if close := difflib.get_close_matches(name[:80], known, n=1):
        text += f" Did you mean {close[0]}?"
    return f"{text} The tools are: {', '.join(known)}." if known else f"{text} There are no tools."


def bad_arguments(tool: Tool, problem: str) -> str:
    return f"Bad arguments for {tool.signature}: {problem}."


def _misfit(tool: Tool, problem: str) -> Refusal:
    return Refusal(bad_arguments(tool, problem), ErrorKind.BAD_ARGUMENTS)


def bind(tool: Tool, args: Json) -> dict[str, Any]:
    """The keywords to call the tool with. Raises Refusal."""
    if not isinstance(args, dict):
        problem = f"they must be one JSON object (got {shorten(as_text(args), 80)})"
        raise _misfit(tool, problem)
    try:
        return tool.bind(args)
    except ValidationError as error:
        raise _misfit(tool, explain(problems_of(error))) from None
    except Exception as error:  # raised by a validator of the user's own
        raise _misfit(tool, mask_credentials(describe(error))) from None
