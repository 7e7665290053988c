"""The programs and plans in a trace, as the terminal and the viewer both put them."""

import re

from planloop.trace.events import ProgramEnded, ProgramStarted
from planloop.util.values import JsonObject, as_text, show_call

_ENDINGS = {
    "finished": "gave the answer",
    "ended": "ran to its end",
    "invalid": "failed before it ran",
    "raised": "failed",
    "repeat": "stopped at a repeated write",
    "misfit": "gave an answer of the wrong type",
    "limit": "met a limit",
    "crashed": "crashed",
}


def source_lines(program: ProgramStarted) -> list[str]:
    """As Python counts them. `splitlines` would also break at a form feed or U+2028."""
    return re.split(r"\r\n?|\n", program.source.rstrip())


def source_line(program: ProgramStarted, number: int | None) -> str:
    lines = source_lines(program)
    return lines[number - 1] if number and 0 < number <= len(lines) else ""


def went_wrong(end: ProgramEnded) -> bool:
    return end.state not in ("finished", "ended")


def describe_ending(end: ProgramEnded) -> str:
    """Words that follow "program 2"."""
    return _ENDINGS.get(end.state, f"ended as {end.state}")


def show_step(step: JsonObject) -> str:
    """A plan's step, as a line of code."""
    extras = [f"{key} {as_text(step[key])}" for key in ("for_each", "expect") if key in step]
    return " ".join([f"{step['id']} = {show_call(step['tool'], step['args'])}", *extras])
