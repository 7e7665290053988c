"""The conversation under `auto`: the prompt, how a reply is read, and what the model is told."""

import ast
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from planloop.core.briefing import Example, ExampleStep
from planloop.core.context import Context
from planloop.core.effects import list_writes
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.results import ToolResult
from planloop.core.tools import Tool
from planloop.strategies.examples import asking
from planloop.strategies.program.functions import Functions, identifier
from planloop.strategies.program.interpreter import Outcome
from planloop.strategies.program.shapes import shape_of
from planloop.strategies.program.source import Invalid, parse, plain_calls
from planloop.strategies.prompts import prompt
from planloop.strategies.protocols.base import (
    ARGUMENT_KEYS,
    Action,
    Move,
    Protocol,
    final,
    find_tool,
)
from planloop.strategies.protocols.text import attempts_call, strip_final_label
from planloop.strategies.references import as_python, references_in
from planloop.strategies.replies import answer_schema, spoken, unfenced
from planloop.util.lenient_json import Unreadable, read_value
from planloop.util.schemas import show_noted, show_type
from planloop.util.values import Json, JsonObject, as_text

MAX_IMAGES = 4

_WRITE_A_PROGRAM = "write one ```python block, or give the answer in plain prose"
_OPENS = re.compile(
    r"""(`{3,}|~{3,})[ \t]*(?:python3?|py)(?:[ \t]+\w+=[\w"'.-]+)?[ \t]*\r?\n""", re.IGNORECASE
)
# A line that starts as a statement with a call does, perhaps between backticks.
_CALL_LINE = re.compile(r"^[ \t`]*(?:(?<=`)py\w* )?((?:\w+ = )?\w+\(.*)", re.MULTILINE)
_ANY_BLOCK = re.compile(r"^[ \t]*```\w*[ \t]*\r?\n(.*?)```", re.DOTALL | re.MULTILINE)
_FENCE = re.compile(r"^[ \t]*```", re.MULTILINE)
_JSON_OBJECT = re.compile(r"""\A(?:```\w*\s*)?((?:\[\s*)?\{\s*["'])""")
_NAMES_TOOL = re.compile(r"""["'](tool|name|action|function)["']\s*:\s*["']([\w.-]+)["']""")
_HAS_ARGUMENTS = re.compile(rf"""["'](?:{"|".join(ARGUMENT_KEYS)})["']\s*:""")
_TAGGED_CALL = re.compile(r"<(?:tool_call|function_calls?|invoke|action|function=)")
_ENDINGS = {
    "invalid": "None of it ran.",
    "limit": "It was stopped, and the variables are as they were before it.",
    "crashed": "The variables are as they were before it.",
}


class ProgramProtocol(Protocol):
    """A move is one program, or the answer."""

    def __init__(self, functions: Functions) -> None:
        self._functions = functions

    def system(self, ctx: Context) -> str:
        tools = list_tools(ctx.listed_tools(), self._functions)
        return prompt(ctx, "program", tools=tools, **self._functions.own)

    def examples(self, ctx: Context) -> list[Message]:
        return as_programs(ctx.briefing.examples, self._functions)

    def request(self, ctx: Context, history: Sequence[Message]) -> Request:
        # With tools, the reply may be a program, whose `finish` is validated instead.
        schema = None if ctx.tools else answer_schema(ctx)
        return Request(messages=history, max_tokens=ctx.briefing.plan_tokens, schema=schema)

    def read(self, reply: Message, tools: Mapping[str, Tool]) -> Move:
        if reply.tool_calls and not reply.cut_off:
            raise Unreadable(f"there is no tool-calling interface here; {_WRITE_A_PROGRAM}")
        text = spoken(reply)
        programs = _python_blocks(text)
        if len(programs) > 1:
            raise Unreadable(f"it has {len(programs)} python blocks; give one whole program")
        if programs:
            return Move([Action("program", programs[0])])
        if _is_broken_off(text):
            raise Unreadable(f"it breaks off inside JSON or a code block; {_WRITE_A_PROGRAM}")
        if self._tries_to_act(text, tools):
            raise Unreadable(f"only a program can make calls; {_WRITE_A_PROGRAM}")
        return final(strip_final_label(text))

    def _tries_to_act(self, text: str, tools: Mapping[str, Tool]) -> bool:
        """Whether it is a plan, a call or bare code, none of which may pass for an answer."""
        named = [(key, find_tool(name, tools)) for key, name in _NAMES_TOOL.findall(text)]
        with_arguments = bool(_HAS_ARGUMENTS.search(text))
        if any((key == "tool") + bool(tool) + with_arguments >= 2 for key, tool in named):
            return True
        if attempts_call(text, tools) or _TAGGED_CALL.search(_ANY_BLOCK.sub("", text)):
            return True
        blocks = _ANY_BLOCK.findall(text)
        # In a block, a call need not even be whole.
        if any(line.partition("(")[0] in self._functions for b in blocks for line in b.split("\n")):
            return True
        lines = [line.rstrip("` \t\r") for line in _CALL_LINE.findall(text)]
        return any(map(self._is_code, [unfenced(text), *blocks, *lines]))

    def _is_code(self, text: str) -> bool:
        try:
            calls = plain_calls(ast.walk(parse(textwrap.dedent(text))))
        except Invalid:
            return False
        return any(name in self._functions for name, _ in calls)

    def exchange(self, reply: Message, move: Move, results: Sequence[ToolResult]) -> list[Message]:
        return [reply, Message("user", results[0].text, images=results[0].images)]


def _is_broken_off(text: str) -> bool:
    if len(_FENCE.findall(text)) % 2 and text.count("```") % 2:
        return True
    start = _JSON_OBJECT.search(text)
    try:
        return bool(start and not read_value(text, start.start(1)))
    except Unreadable:
        return True


def _python_blocks(text: str) -> list[str]:
    blocks, at = [], 0
    while opening := _OPENS.search(text, at):
        # A fence on a line of its own closes it; failing that, one at the end of the last line.
        ends = (rf"^[ \t]*{opening[1]}+[ \t]*\r?$", rf"{opening[1]}[ \t]*\r?$")
        closings = (re.compile(end, re.MULTILINE).search(text, opening.end()) for end in ends)
        if (closing := next(filter(None, closings), None)) is None:
            raise Unreadable("its python block was never closed, so it may have been cut off")
        source = re.sub(r"\r\n?", "\n", text[opening.end() : closing.start()])
        indented = source.lstrip("\n")[:1] in (" ", "\t")
        blocks.append((textwrap.dedent(source) if indented else source).strip("\n"))
        at = closing.end()
    return blocks


def report(outcome: Outcome, functions: Functions) -> ToolResult:
    """What the model is told of a program that gave no answer."""
    end, parts = outcome.end, []
    if end.output.strip():
        parts.append(f"Output:\n{end.output.rstrip()}")
    if end.error:
        where = f" in line {end.line}" if end.line else ""
        parts.append(f"Error{where}: {end.error} {_ENDINGS.get(end.state, '')}".rstrip())
    if outcome.shapes:
        parts.append("\n".join(f"{name} gave {shape_of(value)}" for name, value in outcome.shapes))
    if outcome.new_tools:
        parts.append(f"New functions:\n{list_tools(outcome.new_tools, functions)}")
    if outcome.writes:
        parts.append(f"Writes made:\n{list_writes(outcome.writes)}")
    pages = [view.text for view in outcome.views if view.facts.get("snapshot")]
    parts += [f"Now:\n{page}" for page in pages if page not in (end.error or "") + end.output]
    images = [image for view in outcome.views for image in view.images]
    return ToolResult(
        text="\n\n".join(parts) or "It ended with no output and no writes.",
        images=tuple(images[-MAX_IMAGES:]),
        facts={"snapshot": bool(pages), "error": end.error},
    )


# A word of JSON's in a type: not inside a string, nor in a field's description.
_JSON_WORD = re.compile(r'"(?:[^"\\]|\\.)*"|\([^()]*\)|\b(null|true|false|number|object)\b(?!\??:)')
_IN_PYTHON = {"null": "None", "true": "True", "false": "False", "number": "float", "object": "dict"}


def list_tools(tools: Iterable[Tool], functions: Functions) -> str:
    """One line for each. A note that a parameter had before is not given again."""
    lines, last_notes = [], dict[str, str]()
    for tool in tools:
        fields = {identifier(name): name for name in tool.parameters.get("properties", {})}
        shown = ", ".join(_parameter(name, own, tool.parameters) for name, own in fields.items())
        returns = f" -> {_in_python(show_noted(tool.returns))}" if tool.returns else ""
        notes, repeated = [_one_line(tool.description)], []
        for name, own in fields.items():
            note = _one_line(_schema(tool.parameters, own).get("description", ""))
            if note and last_notes.get(name) == note:
                repeated.append(name)
            elif note:
                notes.append(f"{name}: {note}")
                last_notes[name] = note
        notes += [f"{', '.join(repeated)}: as above"] if repeated else []
        mark = "" if tool.read_only else "[write] "
        text = " ".join(filter(None, notes))
        lines.append(
            f"{mark}{functions.name_of(tool.name)}({shown}){returns} # {text}".rstrip("# ")
        )
    return "\n".join(lines)


def _parameter(name: str, own_name: str, parameters: JsonObject) -> str:
    schema = _schema(parameters, own_name)
    if own_name in parameters.get("required", ()):
        return f"{name}: {_type(schema)}"
    if schema.get("default") is None:
        return f"{name}?: {_type(schema).removesuffix(' | None')}"
    return f"{name}: {_type(schema)} = {schema['default']!r}"


def _schema(parameters: JsonObject, name: str) -> JsonObject:
    schema = parameters["properties"][name]
    return schema if isinstance(schema, dict) else {}


def _type(schema: Json) -> str:
    return _in_python(show_type(schema))


def _in_python(shown: str) -> str:
    return _JSON_WORD.sub(lambda found: _IN_PYTHON.get(found[1], found[0]), shown)


def _one_line(text: str) -> str:
    return " ".join(text.split())


_TESTS = {
    "equals": "{0} == {1}",
    "not_equals": "{0} != {1}",
    "contains": "{1} in {0}",
    "not_contains": "{1} not in {0}",
    "greater_than": "{0} > {1}",
    "less_than": "{0} < {1}",
    "at_least": "{0} >= {1}",
    "at_most": "{0} <= {1}",
    "empty": "bool({0}) != {1}",
}


def as_programs(examples: Sequence[Example], functions: Functions) -> list[Message]:
    turns = []
    for example in examples:
        turns.append(asking(example))
        for steps in _looks(example.steps, functions):
            lines = [line for number, step in steps for line in _lines(number, step, functions)]
            number, last = steps[-1]
            source = "\n".join([*lines, f"print(e{number})"])
            turns += [
                Message("assistant", f"```python\n{source}\n```"),
                Message("user", f"Output:\n{last.result}"),
            ]
        turns.append(Message("assistant", as_text(example.answer)))
    return turns


def _looks(
    steps: Sequence[ExampleStep], functions: Functions
) -> Iterator[list[tuple[int, ExampleStep]]]:
    """The steps as programs. One that follows a read and refers to nothing was chosen from it."""
    program: list[tuple[int, ExampleStep]] = []
    for number, step in enumerate(steps, 1):
        if program and not references_in([step.args, step.for_each]):
            before = program[-1][1]
            tool = functions.tools.get(functions.name_of(before.tool))
            if not before.expect and (tool is None or tool.read_only):
                yield program
                program = []
        program.append((number, step))
    if program:
        yield program


def _lines(number: int, step: ExampleStep, functions: Functions) -> Iterator[str]:
    if step.thought:
        yield f"# {' '.join(step.thought.split())}"
    given = ", ".join(f"{identifier(name)}={as_python(v)}" for name, v in step.args.items())
    call = f"{functions.name_of(step.tool)}({given})"
    if step.for_each is not None:
        call = f"[{call} for item in {as_python(step.for_each)}]"
    yield f"e{number} = {call}"
    if tests := _tests(f"e{number}", step.expect or {}):
        yield f"if not ({tests}):"
        yield f"    {functions.own['finish']}(f'Stopped, since it gave {{e{number}}}.')"


def _tests(result: str, expect: dict[str, Json]) -> str:
    found = f"{result}[{expect['part']!r}]" if expect.get("part") else result
    tests = (
        _TESTS[name].format(found, as_python(v)) for name, v in expect.items() if name in _TESTS
    )
    return " and ".join(tests)
