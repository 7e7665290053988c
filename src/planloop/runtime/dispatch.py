"""Runs one tool. Whatever goes wrong becomes a result that says what to correct."""

import asyncio
import inspect
import math
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from planloop.core.results import (
    MAY_HAVE_WORKED,
    ErrorKind,
    ToolError,
    ToolResult,
    failure,
    kind_of_status,
    settle,
)
from planloop.core.status import describe, unwrapping_stops
from planloop.core.tools import Tool
from planloop.core.window import clip
from planloop.util.redaction import log_traceback, mask_addresses, mask_credentials
from planloop.util.threads import being_cancelled, in_thread
from planloop.util.values import Converter, Json, Unconvertible

_MAX_ERROR_CHARACTERS = 2000


async def invoke(tool: Tool, keywords: dict[str, Any]) -> ToolResult:
    """Run a tool. Only a stop or a cancellation of the run gets out."""
    timer = asyncio.timeout(None if tool.timeout == math.inf else tool.timeout)
    try:
        async with timer:
            with unwrapping_stops():
                result = await _call(tool, keywords)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if isinstance(error, asyncio.CancelledError) and being_cancelled():
            raise
        return _timed_out(tool) if timer.expired() else _raised(tool, error)
    return result


async def _call(tool: Tool, keywords: dict[str, Any]) -> ToolResult:
    """A value is read inside the time limit, and in the thread that made it, as a cursor needs."""

    def blocking() -> object:
        returned = tool.function(**keywords)
        is_pending = inspect.isawaitable(returned) or isinstance(returned, AsyncIterator)
        return returned if is_pending else _kept(tool, returned)

    if tool.is_async:
        returned = tool.function(**keywords)
    elif isinstance(returned := await in_thread(blocking), ToolResult):
        return returned
    if inspect.isawaitable(returned):
        returned = await returned
    if not isinstance(returned, AsyncIterator):
        return _kept(tool, returned)
    converter, items = Converter(), list[Json]()
    async for item in returned:
        try:
            converter.append(items, item, returned)
        except Unconvertible as error:
            return _not_kept(tool, error)
    return _kept(tool, items)


def _kept(tool: Tool, returned: object) -> ToolResult:
    try:
        result = settle(returned, read_only=tool.read_only)
    except Unconvertible as error:
        return _not_kept(tool, error)
    if result.outcome != "error" or "snapshot" in result.facts:
        return result
    # Such a text may quote a file that the model is to edit, so `token=token` has to stay.
    text = mask_addresses(result.text)
    unstated = isinstance(returned, ToolResult) and not returned.effect and not tool.composite
    doubt = f"\n{MAY_HAVE_WORKED}" if unstated and result.effect == "unknown" else ""
    return replace(result, text=text + doubt)


def _not_kept(tool: Tool, error: Unconvertible) -> ToolResult:
    problem = f"its result could not be kept ({error})"
    if tool.read_only:
        return failure(f"{tool.name} ran, but {problem}.", ErrorKind.EXCEPTION, effect="none")
    if error.unfinished:
        text = f"{tool.name} was stopped part of the way, as {problem}. {MAY_HAVE_WORKED}"
        return failure(text, ErrorKind.EXCEPTION, effect="unknown")
    # The write happened: calling it a failure would invite a second one.
    return ToolResult(text=f"Done, but {problem}.", effect="done", facts={"value_lost": True})


def _raised(tool: Tool, error: BaseException) -> ToolResult:
    if isinstance(error, ToolError):
        return failure(_for_the_model(str(error) or "It failed."), error.kind, effect="none")
    log_traceback(f"The tool {tool.name} raised an exception.", error)
    text = _for_the_model(describe(error))
    # The time-outs of HTTP and database libraries have no common base class.
    late = any("Timeout" in base.__name__ for base in type(error).__mro__)
    kind = kind_of_status(_http_status(error), ErrorKind.TIMEOUT if late else ErrorKind.EXCEPTION)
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
