"""The XML protocol: tags around raw text, so that code and prose need no escaping."""

import re
from collections.abc import Mapping

from planloop.core.briefing import ExampleStep
from planloop.core.tools import Tool
from planloop.strategies.protocols.base import (
    Action,
    Move,
    WrittenProtocol,
    decide,
    final,
    require_tool,
    split_call,
)
from planloop.util.lenient_json import Unreadable, read_value, read_whole
from planloop.util.values import Json, JsonObject, as_text

_OPENING = re.compile(
    r"""<(?P<tag>thought|tool_call|tool|action|final_answer|answer)
    (?:\s+name\s*=\s*["']?(?P<name>[^"'<>\s/]+)["']?)?\s*(?P<empty>/)?>""",
    re.IGNORECASE | re.VERBOSE,
)
_ARGUMENT = re.compile(r"\s*<([^\W\d][\w-]*)\s*(/)?>")
_CDATA_OPENS = re.compile(r"\s*+<!\[CDATA\[")
_CDATA = re.compile(r"\s*+<!\[CDATA\[(.*?)\]\]>\s*", re.DOTALL)


class XmlProtocol(WrittenProtocol):
    stop = ("\n<observation>",)

    def form(self, thought: str | None) -> str:
        return (
            "To call a tool, reply in this form, then stop and wait for the observation:\n"
            + (f"<thought>{thought}</thought>\n" if thought else "")
            + '<tool name="its name"><argument_name>value</argument_name></tool>\n'
            "Write text as it is, with no escaping, and lists and objects as JSON.\n"
            "When you have the answer, reply:\n"
            "<answer>the answer</answer>"
        )

    def write_call(self, call: ExampleStep) -> str:
        thought = f"<thought>{call.thought}</thought>\n" if call.thought else ""
        args = "".join(f"<{name}>{as_text(value)}</{name}>" for name, value in call.args.items())
        return f'{thought}<tool name="{call.tool}">{args}</tool>'

    def write_answer(self, answer: str, *, thinks: bool) -> str:
        return f"<answer>{answer}</answer>"

    def write_result(self, text: str) -> str:
        # A result must not be able to close its own tag and speak as the user.
        inside = re.sub("</observation", "&lt;/observation", text, flags=re.IGNORECASE)
        return f"<observation>{inside}</observation>"

    def parse(self, text: str, tools: Mapping[str, Tool]) -> Move:
        at = 0
        while (opening := _OPENING.search(text, at)) and opening["tag"].lower() == "thought":
            _, at = _content(text, opening.end(), opening["tag"])
        if not opening:
            raise Unreadable("it has neither a <tool> nor an <answer>")
        tag, before, at = opening["tag"], text[at : opening.start()], opening.end()
        if before.rpartition("\n")[2].strip(" \t`") and not tag.lower().endswith("answer"):
            raise Unreadable("a <tool> must start a line; one inside a sentence is not run")
        if tag.lower().endswith("answer"):
            return final(_content(text, at, tag)[0])
        if not opening["name"]:
            if not text[at:].lstrip().startswith("{"):
                raise Unreadable('the tool is not named; write <tool name="its name">')
            found, at = read_value(text, at)
            _close(text, at, tag)
            return decide(*split_call(found), tools)
        tool = require_tool(opening["name"], tools)
        args, end = ({}, at) if opening["empty"] else _arguments(tool, text, at, tag)
        return Move([Action(tool.name, args)], heard=text[:end] if text[end:] else None)


def _content(text: str, at: int, tag: str) -> tuple[str, int]:
    """The raw text up to the tag's closer, and the position after that."""
    if data := _CDATA.match(text, at):
        return data[1], _close(text, data.end(), tag)
    if _CDATA_OPENS.match(text, at):
        raise Unreadable("a CDATA section is never closed")
    depth = 1
    for mark in re.compile(rf"<(/)?{re.escape(tag)}\s*>", re.IGNORECASE).finditer(text, at):
        depth += -1 if mark[1] else 1
        if not depth:
            return text[at : mark.start()], mark.end()
    raise Unreadable(f"<{tag}> is never closed")


def _close(text: str, at: int, tag: str) -> int:
    closer = re.compile(rf"\s*</{re.escape(tag)}\s*>", re.IGNORECASE).match(text, at)
    if not closer:
        raise Unreadable(f"</{tag}> is missing after the arguments")
    return closer.end()


def _arguments(tool: Tool, text: str, at: int, tag: str) -> tuple[JsonObject, int]:
    args: JsonObject = {}
    if text[at:].lstrip().startswith("{"):
        args, at = read_value(text, at)
    while opening := _ARGUMENT.match(text, at):
        name = opening[1]
        if name in args:
            raise Unreadable(f"<{name}> is given twice; write a list as JSON")
        raw, at = ("", opening.end()) if opening[2] else _content(text, opening.end(), name)
        args[name] = _typed(tool, name, raw)
    return args, _close(text, at, tag)


def _typed(tool: Tool, name: str, raw: str) -> Json:
    nullable = {"type": "null"} in tool.parameters.get("properties", {}).get(name, {}).get(
        "anyOf", ()
    )
    if tool.takes_text(name) and not (nullable and raw == "null"):
        # Tags on lines of their own are layout. Every other character is the value's.
        lines = re.fullmatch(r"\r?\n(.*?)\r?\n[ \t]*", raw, re.DOTALL)
        return lines[1] if lines else raw
    try:
        return read_whole(raw)
    except Unreadable:
        return raw.strip()
