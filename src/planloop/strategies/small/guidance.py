"""A small model's planning request: a short prompt, worked examples, a hint and a constraint."""

import re
from collections.abc import Mapping

from planloop.core.interface import Context
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.schemas import closed_object
from planloop.core.tools import Tool
from planloop.core.values import JsonObject, dump
from planloop.strategies.examples import as_plans
from planloop.strategies.plans.conditions import COMPARISONS
from planloop.strategies.plans.progress import Progress
from planloop.strategies.prompts import SMALL_ACTIONS, prompt
from planloop.strategies.small import examples, relevance
from planloop.strategies.small.grammar import MAX_STEPS, PlanGrammar, likely_reads
from planloop.strategies.small.hints import hinted, hints_for

_REPEATED = re.compile(r"\b(each|every|all)\b", re.IGNORECASE)


class Guidance:
    """Offers only the plan features that a task can use: shown more, a small model misuses them."""

    def __init__(self, task: str, tools: Mapping[str, Tool]) -> None:
        own = [tool for tool in tools.values() if not tool.built_in]
        returned = {kind for tool in own for kind in _kinds(tool.returns)}
        question = task.rstrip().endswith("?")
        self._task, self._own = task, own
        self._searches = any(map(examples.is_search, own))
        self._parts = "object" in returned
        self._for_each = "array" in returned and bool(_REPEATED.search(task))
        acts = not question and not all(tool.read_only for tool in own)
        self._condition = relevance.condition_in(task) if acts else None
        extract = [t for t in tools.values() if t.built_in and t.name == "extract"]
        self._tools = own + (extract if self._searches else [])
        self._only_searches = self._searches and bool(extract) and len(own) <= 2

    def request(self, ctx: Context, progress: Progress) -> Request:
        """Each plan starts afresh, since a small model only repeats a plan that it is shown.

        Finished calls are not run again, and the grammar rules out the guesses that failed.
        """
        system = prompt(
            ctx,
            "plan",
            default=SMALL_ACTIONS if all(tool.situated for tool in self._own) else None,
            comparisons=", ".join(COMPARISONS),
            tools="\n".join(tool.listing for tool in self._tools),
        )
        task = hinted(f"Task: {self._task}", hints_for(self._task, self._own))
        two_hops = self._only_searches and not progress.problems
        grammar = PlanGrammar(
            tools=self._tools,
            numbers=relevance.usable_numbers(self._task)[:6],
            reads_to_condition=self._reads_to_condition(),
            for_each=self._for_each,
            described=relevance.description_in(self._task) if two_hops else None,
            first=None if progress.problems else self._first_move(ctx),
            distrusted=progress.bad_guesses,
            proven=[(call.tool, call.args) for call in progress.finished],
        )
        failures = "".join(f"\nThis did not work: {text}" for text in progress.problems)
        return Request(
            messages=ctx.opening(
                system, task + failures, as_plans(ctx.briefing.examples) or self._examples()
            ),
            schema=self._schema(),
            grammar=grammar.text(),
        )

    def _first_move(self, ctx: Context) -> str | None:
        """How every example starts on a page. Left to choose, it clicks the page from the top."""
        starts = [example.steps[0].tool for example in ctx.briefing.examples if example.steps]
        on_a_page = all(example.observation for example in ctx.briefing.examples)
        return starts[0] if on_a_page and len(starts) > 2 and len(set(starts)) == 1 else None

    def _reads_to_condition(self) -> int:
        if not self._condition:
            return 0
        return max(len(relevance.named_tools(self._condition, likely_reads(self._own))), 1)

    def _examples(self) -> list[Message]:
        # Those that depend on the task come last, so that the others stay in the prefix cache.
        extracts = any(tool.built_in for tool in self._tools)
        shown = [
            *(() if self._only_searches else examples.PLANS),
            *(examples.SEARCH_PLANS if extracts else ()),
            *([examples.PART_PLAN] if self._parts else []),
            *([examples.FOR_EACH_PLAN] if self._for_each else []),
            *(examples.EXPECT_PLANS if self._condition else ()),
        ]
        turns = []
        for task, hints, steps in shown:
            numbered = [{"id": f"E{n}"} | step for n, step in enumerate(steps, 1)]
            turns.append(Message("user", hinted(f"{examples.HEADING} Task: {task}", hints)))
            turns.append(Message("assistant", dump(numbered)))
        return turns

    def _schema(self) -> JsonObject:
        """For a server that takes no grammar."""
        steps = {"anyOf": [self._step_schema(tool) for tool in self._tools]}
        return {"type": "array", "items": steps, "minItems": 1, "maxItems": MAX_STEPS}

    def _step_schema(self, tool: Tool) -> JsonObject:
        name = "(E[1-9]|item)" if self._for_each else "E[1-9]"
        part = r"(\[[A-Za-z0-9_]{1,30}\])?" if self._parts else ""
        reference = {"type": "string", "pattern": f"^#{name}{part}$"}
        properties = {
            key: reference if tool.built_in and key == "source" else {"anyOf": [schema, reference]}
            for key, schema in tool.parameters.get("properties", {}).items()
        }
        fields: JsonObject = {
            "id": {"type": "string", "pattern": "^E[1-9]$"},
            "tool": {"const": tool.name},
        }
        if self._for_each:
            fields["for_each"] = reference
        fields["args"] = tool.parameters | {"properties": properties}
        if self._condition:
            value = {"type": ["string", "number", "boolean"]}
            field = {"part": {"type": "string"}} if "object" in _kinds(tool.returns) else {}
            fields["expect"] = {"anyOf": [closed_object(field | {n: value}) for n in COMPARISONS]}
        return closed_object(fields, optional=("for_each", "expect"))


def _kinds(schema: JsonObject | None) -> list[str]:
    """The JSON types of a result, and of its items if it is a list."""
    if not schema:
        return []
    inner = [*schema.get("anyOf", []), schema.get("items")]
    return [str(schema.get("type")), *(kind for option in inner for kind in _kinds(option))]
