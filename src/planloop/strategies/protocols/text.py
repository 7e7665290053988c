"""The text protocol: `Thought:`, `Action:`, `Action Input:` and `Final Answer:`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from planloop.core.briefing import ExampleStep
from planloop.core.tools import Tool
from planloop.strategies.protocols.base import (
    Action,
    Move,
    WrittenProtocol,
    arguments_from_text,
    arguments_from_value,
    between_brackets,
    decide,
    final,
    find_tool,
    is_finish,
    read_bracketed,
    require_tool,
    split_call,
)
from planloop.util.lenient_json import Unreadable, read_value
from planloop.util.values import Json, JsonObject, dump

_WORDS = r"thought|action[ _-]?input|action|observation|final[ _-]?answer"
# A label starts a line. It may be numbered, listed, a heading, or bold on either side of its colon.
_LABEL = re.compile(
    rf"""^[ \t]{{0,12}}(?:(?:\#{{1,6}}|[-*•]|\d{{1,3}}[.)])[ \t]+)?(?P<bold>\*{{1,2}}|__)?
    (?P<word>{_WORDS})(?:[ ]?\d{{1,3}})?(?P<closed>(?P=bold))?[ ]?[:：]
    (?(closed)|(?(bold)(?P=bold)?))""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_MARK = re.compile(
    rf"(?P<fence>^[ \t]*`{{3,}}[\w-]*[ \t]*\r?$)|(?P<think>^[ \t]*<think>)|{_LABEL.pattern}",
    _LABEL.flags,
)
_INPUT_LABEL = re.compile(r"[ \t,;]*\**action[ _]?input\**[:：](?:\*\*)?", re.IGNORECASE)
_OPEN_FENCE = re.compile(r"\s*(?:`{3,}(?:[\w-]*[ \t]*\r?\n|json)?\s*|`(?=\{))?")
_CLOSING_FENCE = re.compile(r"^[ \t]*`{3,}[ \t]*\r?$", re.MULTILINE)
_NAME = re.compile(r"""[*`"'\[]*((?i:final[ ]answer)|[^\W\d](?:[\w.-]*\w)?)[*`"'\]]*[ \t]*""")
_NO_ACTION = re.compile(r"[ \t*`(]*(none|n/a|null|nothing|no action)\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Label:
    word: str
    start: int
    end: int
    fenced: bool


class TextProtocol(WrittenProtocol):
    stop = ("\nObservation:",)

    def form(self, thought: str | None) -> str:
        return (
            "To call a tool, reply in this form, then stop and wait for the Observation:\n"
            + (f"Thought: {thought}\n" if thought else "")
            + "Action: the tool's name\n"
            "Action Input: its arguments as a JSON object\n"
            "When you have the answer, reply:\n"
            "Final Answer: the answer"
        )

    def write_call(self, call: ExampleStep) -> str:
        thought = f"Thought: {call.thought}\n" if call.thought else ""
        return f"{thought}Action: {call.tool}\nAction Input: {dump(call.args)}"

    def write_answer(self, answer: str, *, thinks: bool) -> str:
        return f"Final Answer: {answer}"

    def parse(self, text: str, tools: Mapping[str, Tool]) -> Move:
        """The first action or final answer decides, since what follows an action is invented."""
        labels = list(_labels(text))
        deciding = [label for label in labels if _decides(text, label, tools)]
        if not deciding:
            raise Unreadable("it has neither an Action that names a tool nor a Final Answer")
        first = _past_quotation(deciding, labels)
        if first.word == "action":
            return _read_action(text, first.end, tools)
        for later in deciding[deciding.index(first) + 1 :]:
            named = _NAME.match(text, _skip_opening(text, later.end))
            calls_tool = later.word == "action" and named and find_tool(named[1], tools)
            if calls_tool and later.fenced == first.fenced:
                raise Unreadable("it has both a Final Answer and an Action; give only one")
        return final(_to_fence_end(text[first.end :]) if first.fenced else text[first.end :])


def strip_final_label(text: str) -> str:
    """Text without a leading `Final Answer:`, which models write from habit."""
    label = _LABEL.match(text)
    return text[label.end() :].strip() if label and _word(label) == "finalanswer" else text


def attempts_call(text: str, tools: Mapping[str, Tool]) -> bool:
    """Whether text that should be an answer is an Action on one of the tools."""
    actions = (label for label in _labels(text) if label.word == "action" and not label.fenced)
    names = (_NAME.match(text, _skip_opening(text, label.end)) for label in actions)
    return any(name and find_tool(name[1], tools) for name in names)


def _word(label: re.Match[str]) -> str:
    return re.sub(r"[ _-]", "", label["word"].lower())


def _labels(text: str) -> Iterator[_Label]:
    fenced, decided, at = False, False, 0
    while mark := _MARK.search(text, at):
        at = mark.end()
        if mark["fence"]:
            fenced = not fenced
        elif mark["word"]:
            decided = decided or _word(mark) in ("action", "finalanswer")
            yield _Label(_word(mark), mark.start(), mark.end(), fenced)
        elif not decided:
            at = text.find("</think>", at)
            if at < 0:
                raise Unreadable("your <think> was never closed")


def _decides(text: str, label: _Label, tools: Mapping[str, Tool]) -> bool:
    if label.word != "action":
        return label.word == "finalanswer"
    declined = _NO_ACTION.match(text, label.end)
    if declined and not find_tool(declined[1], tools):
        return False
    following = _LABEL.search(text, label.end)
    return bool(text[label.end : following.start() if following else None].strip())


def _past_quotation(deciding: list[_Label], labels: list[_Label]) -> _Label:
    """Pass over steps that a thought quotes in a code fence, if a real one follows them."""
    real = next((label for label in deciding if not label.fenced), deciding[0])
    before = [label for label in labels if label.start < real.start and not label.fenced]
    quoting = bool(before) and before[0].start < deciding[0].start
    return real if quoting and all(label.word == "thought" for label in before) else deciding[0]


def _skip_opening(text: str, at: int) -> int:
    opening = _OPEN_FENCE.match(text, at)
    return opening.end() if opening else at


def _to_fence_end(text: str) -> str:
    closers = list(_CLOSING_FENCE.finditer(text))
    return text[: closers[-1].start()] if closers else text


def _read_action(text: str, at: int, tools: Mapping[str, Tool]) -> Move:
    at = _skip_opening(text, at)
    if text.startswith("{", at):
        found, end = read_value(text, at)
        name, given = split_call(found)
        if given is None and (tool := find_tool(name, tools)):
            _require_no_input(tool, text, end)
        return replace(decide(name, given, tools), heard=_heard(text, end))

    named = _NAME.match(text, at)
    if not named:
        raise Unreadable("the Action names no tool")
    if is_finish(named[1], tools):
        return _read_finish(text, named.end())
    tool = require_tool(named[1], tools)
    args, end = _read_arguments(tool, text, named.end())
    return Move([Action(tool.name, args)], heard=_heard(text, end))


def _heard(text: str, end: int) -> str | None:
    invented = _LABEL.search(text, end)
    return text[: invented.start()].rstrip() if invented else None


def _read_finish(text: str, at: int) -> Move:
    if text.startswith(("[", "("), at):
        inside, _ = between_brackets(text, at)
        if text[at] == "[":
            return final(inside)
        return final(_value_or_text(re.sub(r"^answer\s*=\s*", "", inside)))
    following = _LABEL.search(text, at)
    if following and _word(following) in ("actioninput", "finalanswer"):
        return final(_value_or_text(text[following.end() :].strip()))
    return final(text[at + 1 :] if text.startswith(":", at) else None)


def _value_or_text(text: str) -> Json:
    if not text.startswith(("{", '"', "'")):
        return text
    value, end = read_value(text)
    return text if text[end:].strip() else value


def _input_start(text: str, at: int) -> int | None:
    """Where the action's input starts, if its label is the next thing or the next label."""
    if same_line := _INPUT_LABEL.match(text, at):
        return same_line.end()
    following = _LABEL.search(text, at)
    return following.end() if following and _word(following) == "actioninput" else None


def _read_arguments(tool: Tool, text: str, at: int) -> tuple[JsonObject, int]:
    if text.startswith(("(", "["), at):
        try:
            args, end = read_bracketed(tool, text, at)
        except Unreadable:
            _, end = between_brackets(text, at)
            if _input_start(text, end) is None:
                raise
            args = {}
        # With an Action Input as well, the brackets were only a remark or a signature.
        start = _input_start(text, end)
        labelled, after = ({}, end) if start is None else _read_input(tool, text, start)
        return labelled or args, after
    start = _input_start(text, at)
    if start is not None:
        return _read_input(tool, text, start)
    start = _skip_opening(text, at + text.startswith(":", at))
    if text.startswith("{", start):
        return _read_input(tool, text, start)
    _require_no_input(tool, text, at)
    return {}, at


def _require_no_input(tool: Tool, text: str, at: int) -> None:
    """A call must not fall back on its defaults while its arguments lie unread after it."""
    rest = text[at:].strip("` \t\r\n.")
    label = _LABEL.match(rest)
    ends_there = not rest or (label and _word(label) in ("observation", "finalanswer", "action"))
    remark = text[at:].partition("\n")[0].strip("` \t\r.")
    if not ends_there and (tool.parameters.get("properties") or (remark and not tool.read_only)):
        raise Unreadable(
            "the Action line must hold only the tool's name, and Action Input come next"
        )


def _read_input(tool: Tool, text: str, at: int) -> tuple[JsonObject, int]:
    start = _skip_opening(text, at)
    if text.startswith("{", start):
        args, end = read_value(text, start)
        # `{"a": "x"}, "b": 1}` closed too early, and running it would drop the rest.
        if re.match(r"""[ \t]*(,\s*["'\w{]|["'])""", text[end:]):
            raise Unreadable("the Action Input must be exactly one JSON object")
        return args, end
    if text.startswith(('"', "'"), start):
        try:
            value, end = read_value(text, start)
            if re.match(r"[ \t]*(\r?\n|$)", text[end:]):
                return arguments_from_value(tool, value), end
        except Unreadable:
            pass  # perhaps bare text that starts with a quote
    following = _LABEL.search(text, at)
    end = following.start() if following else len(text)
    bare, fences = text[start:end], re.findall(r"^[ \t]*`{3,}", text[start:end], re.MULTILINE)
    if len(fences) % 2:
        bare = _to_fence_end(bare)
    elif "```" in text[at:start]:
        raise Unreadable("the Action Input is cut off: its code fence is never closed")
    elif re.search(r"\n\s*\n", bare.strip()):
        raise Unreadable("an Action Input of several paragraphs must be a JSON object")
    return arguments_from_text(tool, bare.strip()), end
