"""Turns a model's last words into a run's answer."""

import re
from typing import Any

from pydantic import ValidationError

from planloop.core.briefing import Output
from planloop.core.context import Context
from planloop.core.model import Request
from planloop.core.status import Status, Stop, describe
from planloop.strategies.replies import ask_until_read, unfenced
from planloop.strategies.style import style_of
from planloop.util.lenient_json import Unreadable, read_value, read_whole
from planloop.util.schemas import explain, problems_of
from planloop.util.values import Json, as_text, shorten, to_json

_INFEASIBLE = re.compile(r"[*`]*(?:(?i:infeasible)[*`]*\s*[:：]|INFEASIBLE\b)[*`.\s]*", re.DOTALL)
_FENCE = re.compile(r"(?<![`~])(`{3,}+|~{3,}+)[ \t]*+(\w*+)[ \t]*+\r?$", re.MULTILINE)
# A bracket inside a sentence is a citation or a link, as in "not in the source [2]".
_OPENING = re.compile(r"((?<=[^\s:])[ \t]?\[[^\[\]{}\n]{0,200}\])|[\[{]")


def declared_infeasible(text: str) -> str | None:
    """The model's reason, if the text declares that the task cannot be done."""
    declared = _INFEASIBLE.match(text)
    if not declared:
        return None
    return shorten(" ".join(text[declared.end() :].split()), 300) or "it gave no reason."


def stop_if_infeasible(text: str) -> None:
    if reason := declared_infeasible(text):
        raise Stop(Status.INFEASIBLE, f"The model declared the task infeasible: {reason}")


def answer_format(ctx: Context) -> str:
    """What to add to a prompt that asks for the answer."""
    output = ctx.briefing.output
    return f"\nGive the final answer as JSON of this type: {output.shape}" if output else ""


def read_answer(ctx: Context, text: str) -> Any:
    """The answer, of the type that the run asked for. Raises Unreadable."""
    stop_if_infeasible(text)
    output = ctx.briefing.output
    if not output:
        return text
    problems = []
    for value in _readings(text):
        try:
            return _validated(output, value)
        except Unreadable as problem:
            problems.append(problem)
    raise problems[0]


def _readings(text: str) -> list[Json]:
    """The text as JSON, if it is or holds some, then as a bare string."""
    return [*json_in(text), text]


def json_in(text: str) -> list[Json]:
    """The one JSON value that a reply gives, in a list that is empty if it gives none or two."""
    try:
        return [read_whole(unfenced(text))]
    except Unreadable:
        pass
    # A fence says which part is the value, whatever brackets the words around it hold.
    if fenced := [value for block in _blocks(text) for value in _whole(block)]:
        return fenced[:1] if all(value == fenced[0] for value in fenced) else []
    start = next((found.start() for found in _OPENING.finditer(text) if found[1] is None), None)
    if start is None:
        return []
    try:
        value, end = read_value(text, start)
    except Unreadable:
        return []
    apart = isinstance(value, dict) or text[:start].rstrip(" \t").endswith(("\n", ":"))
    # After a list, there is no telling a citation from a second list.
    later = _OPENING.finditer(text, end)
    another = any(found[1] is None or isinstance(value, list) for found in later)
    return [value] if apart and not another else []


def _blocks(text: str) -> list[str]:
    """The insides of the code fences that are marked as JSON, or not marked."""
    blocks: list[str] = []
    opened = None
    for fence in _FENCE.finditer(text):
        if opened is None:
            opened = fence
        elif len(fence[1]) >= len(opened[1]):
            if opened[2].lower() in ("", "json", "jsonc", "json5"):
                blocks.append(text[opened.end() : fence.start()])
            opened = None
    return blocks


def _whole(text: str) -> list[Json]:
    try:
        return [read_whole(text)]
    except Unreadable:
        return []


def _validated(output: Output, value: Json) -> Any:
    try:
        return output.validate(value)
    except ValidationError as error:
        problem = explain(problems_of(error))
    except Exception as error:  # raised by a validator of the user's own
        problem = describe(error)
    raise Unreadable(f"the answer must be JSON of the type {output.shape}; {problem}")


async def conform(ctx: Context, task: str, answer: object) -> Any:
    """Give a custom strategy's answer the run's type, asking the model only if that takes it."""
    output = ctx.briefing.output
    if not output:
        return answer
    try:
        return read_answer(ctx, as_text(to_json(answer)))
    except Unreadable:
        prompt = f"Task: {task}\n\nAnswer: {as_text(to_json(answer))}\n{answer_format(ctx)}"
    request = Request(messages=ctx.opening("", prompt), schema=answer_schema(ctx))
    typed, _ = await ask_until_read(ctx, request, lambda text: read_answer(ctx, text), "format")
    return typed


def answer_schema(ctx: Context) -> Json:
    """The schema to hold a small model's answer to. Others do well unconstrained."""
    output = ctx.briefing.output
    return output.schema if output and style_of(ctx).constrains_answers else None
