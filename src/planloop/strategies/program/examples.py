"""Worked examples, written as the programs that would make their steps."""

from collections.abc import Iterator, Sequence

from planloop.core.briefing import Example, ExampleStep
from planloop.core.messages import Message
from planloop.strategies.examples import asking
from planloop.strategies.program.functions import Functions, identifier
from planloop.strategies.references import as_python, references_in
from planloop.util.values import Json, as_text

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
