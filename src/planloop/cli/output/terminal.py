"""What the commands print, and the statuses that they exit with."""

import json
import logging
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import NoReturn

import typer
from rich.console import Console
from rich.text import Text

from planloop.trace.events import RunEnded
from planloop.util.terminal import printable
from planloop.util.values import Json, JsonObject, counted

WRONG_USAGE = 2


def console(*, stderr: bool = False) -> Console:
    """A console on which text is only ever text: no markup, emoji codes or guessed colours."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def line(*parts: str | tuple[str, str]) -> Text:
    """Plain and (text, style) parts, each made safe for a terminal."""
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    return Text.assemble(*((printable(text), style) for text, style in styled))


def print_json(value: Json) -> None:
    print(json.dumps(value))


def refuse(problem: str) -> NoReturn:
    console(stderr=True).print(line(("error: ", "bold red"), problem))
    raise typer.Exit(WRONG_USAGE)


@contextmanager
def refusing_mistakes() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, ImportError, OSError) as error:
        refuse(str(error))


@contextmanager
def setting_up() -> Iterator[None]:
    """Refuse a mistake, and keep what the user's files print as they load out of the result."""
    with refusing_mistakes(), redirect_stdout(sys.stderr):
        yield


def warn(text: str) -> None:
    console(stderr=True).print(line(("warning: ", "yellow"), text))


class _Notices(logging.Handler):
    def __init__(self, keep: Callable[[str], bool] | None) -> None:
        super().__init__()
        self._keep = keep
        self._places: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_text:
            self._traceback(record, f"{record.getMessage()}\n{record.exc_text}")
        elif record.levelno >= logging.WARNING:
            warn(record.getMessage())
        else:
            console(stderr=True).print(line((record.getMessage(), "dim")))

    def _traceback(self, record: logging.LogRecord, text: str) -> None:
        if self._keep and self._keep(text):
            return
        kind, _, frames = record.exc_info or (None, None, None)
        place = repr([kind, *((f.f_code.co_filename, n) for f, n in traceback.walk_tb(frames))])
        if place not in self._places:  # a batch may meet one fault in every row
            self._places.add(place)
            console(stderr=True).print(line((text, "dim")))


@contextmanager
def showing_notices(keep: Callable[[str], bool] | None = None) -> Iterator[None]:
    """Print what the library logs, and of like tracebacks only the first.

    Args:
        keep: Takes each traceback, and says whether it has kept it, so that it need not be printed.
    """
    logger, handler = logging.getLogger("planloop"), _Notices(keep)
    before = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(before[0])
        logger.propagate = before[1]


def describe_usage(usage: JsonObject) -> str:
    parts = [counted(usage["llm_calls"], "model call"), counted(usage["tool_calls"], "tool call")]
    if usage["input_tokens"] is None or usage["output_tokens"] is None:
        parts.append("tokens not reported")
    else:
        cached = f" ({usage['cached_tokens']:,} cached)" if usage["cached_tokens"] else ""
        parts.append(f"{usage['input_tokens']:,} tokens in{cached}, {usage['output_tokens']:,} out")
    if usage["usd"]:
        parts.append(f"${usage['usd']:.4f}")
    return " · ".join([*parts, f"{usage['seconds']:.1f} s"])


def status_style(end: RunEnded) -> str:
    return {0: "green", 3: "red"}.get(exit_status(end), "yellow")


def ending_lines(end: RunEnded) -> list[Text]:
    outcome = end.status if end.verdict == "unchecked" else f"{end.status}, check: {end.verdict}"
    reasons = [line((reason, "yellow")) for reason in (end.reason, end.verdict_reason) if reason]
    return [
        *reasons,
        line((outcome, f"bold {status_style(end)}"), f" · {describe_usage(end.usage)}"),
    ]


def exit_status(end: RunEnded) -> int:
    if end.status in ("cancelled", "paused"):
        return 130 if end.status == "cancelled" else 4
    if end.status == "error" or end.verdict == "errored":
        return 3
    return 0 if end.status == "finished" and end.verdict != "fail" else 1
