"""A plan, and the checks that it passes whole before any step runs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from planloop.core.tools import Tool, bad_arguments
from planloop.strategies.plan.conditions import Condition
from planloop.strategies.references import ITEM, is_reference, references_in
from planloop.util.lenient_json import Unreadable
from planloop.util.schemas import explain, problems_of
from planloop.util.values import JsonObject

MAX_STEPS = 1000

# Text with a reference spliced into it is still text, whatever the reference turns out to be.
_NEVER_TEXT = ("int_", "float_", "bool_", "list_type", "dict_type", "model_type")


@dataclass(frozen=True)
class Step:
    id: str
    tool: Tool
    args: JsonObject
    for_each: str | list[object] | None = None
    expect: Condition | None = None
    #: The steps whose conditions it depends on, if the plan says.
    only_if: tuple[str, ...] | None = None
    #: It is meant to repeat a write of an earlier plan.
    again: bool = False

    @cached_property
    def needs(self) -> list[str]:
        """The steps whose results it uses."""
        used = [self.for_each, self.args, self.expect.comparisons if self.expect else None]
        return [name for name in references_in(used) if name != ITEM]

    @property
    def follows(self) -> list[str]:
        """The steps that must have had their turn."""
        return [*self.needs, *(self.only_if or ())]

    @property
    def record(self) -> JsonObject:
        record: JsonObject = {"id": self.id, "tool": self.tool.name, "args": self.args}
        if self.for_each is not None:
            record["for_each"] = self.for_each
        if self.expect:
            record["expect"] = self.expect.record
        if self.only_if is not None:
            record["only_if"] = list(self.only_if)
        return record | ({"again": True} if self.again else {})


@dataclass(frozen=True)
class Plan:
    """Checked steps, in the order in which they run."""

    number: int
    steps: Sequence[Step]
    #: It was written for the whole task, by a model that was not shown what has been done.
    is_whole: bool = False
    #: What the model said instead of planning, such as a question to the user.
    answer: str | None = None

    def batches(self) -> Iterator[list[Step]]:
        """Each write alone, and the reads between two writes together."""
        reads: list[Step] = []
        for step in self.steps:
            if step.tool.read_only:
                reads.append(step)
                continue
            yield from [reads, [step]] if reads else [[step]]
            reads = []
        if reads:
            yield reads


def check(
    steps: Sequence[Step], finished: Collection[str] = (), conditions: Collection[str] = ()
) -> list[Step]:
    """Check every step, and return them in running order. Raises Unreadable.

    Args:
        finished: Steps of earlier plans, whose results may be referred to.
        conditions: Steps of earlier plans that had an `expect`.
    """
    if len(steps) > MAX_STEPS:
        raise Unreadable(f"a plan has at most {MAX_STEPS:,} steps; use for_each for long lists")
    ids: set[str] = set()
    for step in steps:
        if step.id in ids:
            raise Unreadable(f"two steps have the id {step.id}")
        ids.add(step.id)
    conditions = (set(conditions) - ids) | {step.id for step in steps if step.expect}
    problems = [
        f"{step.id}: {problem}"
        for step in steps
        if (
            problem := _reference_problem(step, ids, finished)
            or _guard_problem(step, conditions)
            or _argument_problem(step)
        )
    ]
    if problems:
        raise Unreadable(" ".join(problems[:5]))
    last_write = next((step for step in reversed(steps) if not step.tool.read_only), None)
    if last_write and last_write.expect:
        # Meant as a precondition, it would be tested only after the harm was done.
        raise Unreadable(
            f'{last_write.id}: "expect" is tested after its own step has run, and guards only '
            "later steps; put it on the step that reads the value, or leave it out"
        )
    return _in_order(steps)


def _reference_problem(step: Step, ids: set[str], finished: Collection[str]) -> str | None:
    for name in step.needs:
        if name not in finished and name == step.id:
            return "it refers to its own result, which is a cycle."
        if name not in finished and name not in ids:
            return f"#{name} refers to no step with a result (for that very text, write #!{name})."
    per_item = [step.args, step.expect.comparisons if step.expect else None]
    if ITEM in references_in(step.for_each if step.for_each is not None else per_item):
        return '#item needs a "for_each" list (for that very text, write #!item).'
    if step.for_each is not None and ITEM not in references_in(step.args):
        return 'it has "for_each", so its arguments must use #item.'
    return None


def _guard_problem(step: Step, conditions: Collection[str]) -> str | None:
    for name in step.only_if or ():
        if name not in conditions or name == step.id:
            return f'"only_if" names {name}, which is not another step with an "expect".'
    return None


def _argument_problem(step: Step) -> str | None:
    try:
        step.tool.bind(step.args)
    except ValidationError as error:
        if problems := [p for p in problems_of(error) if not _awaits_result(p)]:
            return bad_arguments(step.tool, explain(problems))
    except Exception:  # a validator of the user's own met a reference; dispatch checks the value
        return None
    return None


def _awaits_result(problem: ErrorDetails) -> bool:
    """Whether a validation problem may go once references have their values."""
    given = problem["input"]
    if problem["type"] in ("missing", "extra_forbidden"):
        return False
    if isinstance(given, str) and not is_reference(given):
        return bool(references_in(given)) and not problem["type"].startswith(_NEVER_TEXT)
    return bool(references_in(given))


def _in_order(steps: Sequence[Step]) -> list[Step]:
    """Plan order, but a step that an earlier one needs is brought forward."""
    by_id = {step.id: step for step in steps}
    waits: dict[str, list[str]] = {}
    guards: list[str] = []
    for step in steps:
        # Being brought forward must not carry a write past the condition that guards it.
        ahead = step.follows if step.tool.read_only else [*guards, *step.follows]
        waits[step.id] = [name for name in ahead if name in by_id and name != step.id]
        guards += [step.id] if step.expect else []

    position = {name: index for index, name in enumerate(by_id)}
    ordered: dict[str, Step] = {}
    for step in steps:
        trail = [step.id]
        while trail:
            open_waits = (name for name in waits[trail[-1]] if name not in ordered)
            waiting = min(open_waits, key=position.__getitem__, default=None)
            if waiting in trail:
                raise Unreadable(f"the steps form a cycle: {' needs '.join([*trail, waiting])}")
            if waiting:
                trail.append(waiting)
            else:
                name = trail.pop()
                ordered[name] = by_id[name]
    return list(ordered.values())
