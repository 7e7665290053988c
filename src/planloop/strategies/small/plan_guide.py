"""A small model's request for a JSON plan: worked examples, and a constraint."""

from collections.abc import Mapping
from dataclasses import replace

from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.tools import Tool
from planloop.strategies.examples import OTHER_TOOLS, as_plans
from planloop.strategies.plan.conditions import COMPARISONS
from planloop.strategies.plan.progress import Finding, Progress
from planloop.strategies.small import examples
from planloop.strategies.small.plan_grammar import MAX_STEPS, PlanGrammar, may_be_conditional
from planloop.strategies.small.shapes import gives_prose
from planloop.util.schemas import closed_object
from planloop.util.values import JsonObject, dump


class PlanGuide:
    """Offers only the plan features that the tools can use: a small model misuses the others."""

    def __init__(self, tools: Mapping[str, Tool]) -> None:
        own = [tool for tool in tools.values() if not tool.built_in]
        returned = {kind for tool in own if not gives_prose(tool) for kind in _kinds(tool.returns)}
        self._parts, self._for_each = "object" in returned, "array" in returned
        self._condition = may_be_conditional(own)
        self._extracts = any(gives_prose(tool) and not tool.situated for tool in own)
        self.tools = list(tools.values()) if self._extracts else own

    @staticmethod
    def evidence(progress: Progress) -> list[Finding]:
        """The latest plan is a whole one, and step ids or old failures would enter the answer."""
        return [replace(finding, step="") for finding in progress.findings[progress.latest :]]

    def request(self, ctx: Context, system: str, task: str, progress: Progress) -> Request:
        """Each plan starts afresh, since a small model only repeats a plan that it is shown.

        Finished calls are not run again, and the grammar rules out the guesses that failed.
        """
        grammar = PlanGrammar(
            tools=self.tools,
            distrusted=progress.bad_guesses,
            proven=[(call.tool, call.args) for call in progress.finished],
        )
        shown = as_plans(ctx.briefing.examples) or self._examples()
        failures = "".join(f"\nThis did not work: {text}" for text in progress.problems)
        return Request(
            messages=ctx.opening(system, f"Task: {task}{failures}", shown),
            schema=self._schema(),
            grammar=grammar.text(),
        )

    def _examples(self) -> list[Message]:
        shown = [
            *examples.PLANS,
            *(examples.SEARCH_PLANS if self._extracts else ()),
            *([examples.PART_PLAN] if self._parts else []),
            *([examples.FOR_EACH_PLAN] if self._for_each else []),
            *(examples.EXPECT_PLANS if self._condition else ()),
        ]
        turns = []
        for task, steps in shown:
            numbered = [{"id": f"E{n}"} | step for n, step in enumerate(steps, 1)]
            turns.append(Message("user", f"{OTHER_TOOLS} Task: {task}"))
            turns.append(Message("assistant", dump(numbered)))
        return turns

    def _schema(self) -> JsonObject:
        """For a server that takes no grammar."""
        steps = {"anyOf": [self._step_schema(tool) for tool in self.tools]}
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
