"""Checks and runs one tool call. Whatever goes wrong becomes a result that says what to correct."""

import asyncio
import difflib
import inspect
import math
from collections.abc import AsyncIterator, Collection, Iterator
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from planloop.core.redaction import log_traceback, mask_addresses, mask_credentials
from planloop.core.results import (
    MAY_HAVE_WORKED,
    ErrorKind,
    ToolError,
    ToolResult,
    failure,
    kind_of_status,
    refusal,
    settle,
)
from planloop.core.schemas import explain, problems_of
from planloop.core.status import describe, unwrapping_stops
from planloop.core.threads import being_cancelled, in_thread
from planloop.core.tools import Tool
from planloop.core.values import Json, as_text, shorten
from planloop.core.window import clip

_MAX_ERROR_CHARACTERS = 2000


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


async def invoke(tool: Tool, keywords: dict[str, Any]) -> ToolResult:
    """Run a tool. Only a stop or a cancellation of the run gets out."""
    timer = asyncio.timeout(None if tool.timeout == math.inf else tool.timeout)
    try:
        async with timer:
            with unwrapping_stops():
                returned = await _call(tool, keywords)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if isinstance(error, asyncio.CancelledError) and being_cancelled():
            raise
        return _timed_out(tool) if timer.expired() else _raised(tool, error)
    try:
        result = settle(returned, read_only=tool.read_only)
    except Exception as error:
        problem = f"its result could not be kept ({shorten(describe(error), 200)})"
        if tool.read_only:
            return failure(f"{tool.name} ran, but {problem}.", ErrorKind.EXCEPTION, effect="none")
        # The write happened: calling it a failure would invite a second one.
        return ToolResult(text=f"Done, but {problem}.", effect="done")
    if result.outcome != "error" or "snapshot" in result.facts:
        return result
    # Such a text may quote a file that the model is to edit, so `token=token` has to stay.
    text = mask_addresses(result.text)
    unstated = isinstance(returned, ToolResult) and not returned.effect and not tool.composite
    doubt = f"\n{MAY_HAVE_WORKED}" if unstated and result.effect == "unknown" else ""
    return replace(result, text=text + doubt)


async def _call(tool: Tool, keywords: dict[str, Any]) -> object:
    if tool.is_async:
        returned = tool.function(**keywords)
    else:
        returned = await in_thread(tool.function, **keywords)
    if inspect.isawaitable(returned):
        returned = await returned
    # A generator's body has not run yet, and must do so inside the time limit.
    if isinstance(returned, AsyncIterator):
        return [item async for item in returned]
    if isinstance(returned, Iterator):
        return await in_thread(list, returned)
    return returned


def _raised(tool: Tool, error: BaseException) -> ToolResult:
    if isinstance(error, ToolError):
        return failure(_for_the_model(str(error) or "It failed."), error.kind, effect="none")
    log_traceback(f"The tool {tool.name} raised an exception.", error)
    text = _for_the_model(describe(error))
    kind = kind_of_status(_http_status(error), ErrorKind.EXCEPTION)
    if tool.read_only or tool.composite:  # the latter's effect is that of its own calls
        return failure(text, kind, effect="none")
    return failure(f"{text}\n{MAY_HAVE_WORKED}", kind, effect="unknown")


def _http_status(error: BaseException) -> object:
    """Where requests and httpx keep it, or urllib and aiohttp."""
    answered = getattr(getattr(error, "response", None), "status_code", None)
    return answered or getattr(error, "status", None)


def _for_the_model(message: str) -> str:
    # Masked before it is cut, since half of an address no longer looks like one.
    return clip(mask_credentials(message[: 10 * _MAX_ERROR_CHARACTERS]), _MAX_ERROR_CHARACTERS)


def _timed_out(tool: Tool) -> ToolResult:
    advice = "Ask for less, or use another tool." if tool.read_only else MAY_HAVE_WORKED
    return failure(
        f"{tool.name} timed out after {tool.timeout:g} seconds. {advice}",
        ErrorKind.TIMEOUT,
        effect="none" if tool.read_only else "unknown",
        timed_out=True,
    )
