"""Shows worked examples the way that each strategy needs them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from planloop.core.briefing import Example, ExampleStep
from planloop.core.messages import Message
from planloop.strategies.references import MissingPart, substitute
from planloop.util.schemas import explain, problems_of
from planloop.util.values import Json, as_text, dump, to_json

OTHER_TOOLS = "Example with other tools."


def read_examples(given: Iterable[Mapping[str, Json]]) -> tuple[Example, ...]:
    """Check a user's examples. Raises ValueError."""
    examples = []
    for number, one in enumerate(given, 1):
        try:
            examples.append(TypeAdapter(Example).validate_python(to_json(one)))
            as_calls(examples[-1])
        except ValidationError as error:
            raise ValueError(f"Example {number}: {explain(problems_of(error))}.") from None
        except (KeyError, MissingPart) as error:
            raise ValueError(f"Example {number} has a reference with no value: {error}") from None
    return tuple(examples)


def as_calls(example: Example) -> list[ExampleStep] | None:
    """Its steps as ReAct would make them, or None if only a plan can say them."""
    if any(step.for_each is not None for step in example.steps):
        return None
    results: dict[str, Json] = {}
    calls = []
    for number, step in enumerate(example.steps, 1):
        calls.append(replace(step, args=substitute(step.args, results)))
        results[f"E{number}"] = step.result
    return calls


def as_plans(examples: Sequence[Example]) -> list[Message]:
    turns = []
    for example in examples:
        steps = [
            {"id": f"E{number}", "tool": step.tool}
            | ({} if step.for_each is None else {"for_each": step.for_each})
            | {"args": step.args}
            | ({"expect": step.expect} if step.expect else {})
            for number, step in enumerate(example.steps, 1)
        ]
        turns += [asking(example), Message("assistant", dump(steps))]
    return turns


def as_reasoning(examples: Sequence[Example]) -> list[Message]:
    """Only the thoughts and the answer, which is how the ReAct paper made its CoT examples."""
    turns = []
    for example in examples:
        thoughts = " ".join(step.thought for step in example.steps if step.thought)
        lines = [f"Thought: {thoughts}"] if thoughts else []
        reply = "\n".join([*lines, f"Final Answer: {as_text(example.answer)}"])
        turns += [asking(example), Message("assistant", reply)]
    return turns


def asking(example: Example, heading: str = "Example.") -> Message:
    seen = f"\n{example.observation}\n\n" if example.observation else " "
    return Message("user", f"{heading}{seen}Task: {example.task}")
