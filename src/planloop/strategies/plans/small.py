"""What a small model needs in order to plan: worked examples, and a schema to hold it to."""

import re
from collections.abc import Mapping

from planloop.core.messages import Message
from planloop.core.schemas import closed_object
from planloop.core.tools import Tool
from planloop.core.values import JsonObject, dump
from planloop.strategies import examples
from planloop.strategies.plans.conditions import COMPARISONS

MAX_STEPS = 12

_CONDITIONAL = re.compile(r"\b(if|unless|provided|as long as|only when)\b", re.IGNORECASE)
_REPEATED = re.compile(r"\b(each|every|all)\b", re.IGNORECASE)
_PARTS = r"(\[[A-Za-z0-9_]{1,30}\]){0,2}"


class Guidance:
    """Offers only the plan features that a task can use: shown more, a small model misuses them."""

    def __init__(self, task: str, tools: Mapping[str, Tool]) -> None:
        own = [tool for tool in tools.values() if not tool.built_in]
        returned = [kind for tool in own for kind in _kinds(tool.returns)]
        self.searches = any(map(examples.is_search, own))
        self.parts = "object" in returned
        self.for_each = "array" in returned and bool(_REPEATED.search(task))
        self.expect = bool(_CONDITIONAL.search(task)) and not all(t.read_only for t in own)
        self.tools = {
            name: tool
            for name, tool in tools.items()
            if not tool.built_in or (name == "extract" and self.searches)
        }
        self._only_searches = self.searches and len(own) <= 2

    @property
    def examples(self) -> list[Message]:
        # Those that depend on the task come last, so that the others stay in the prefix cache.
        shown = [
            *(() if self._only_searches else examples.PLANS),
            *(examples.SEARCH_PLANS if self.searches and "extract" in self.tools else ()),
            *([examples.PART_PLAN] if self.parts else []),
            *([examples.FOR_EACH_PLAN] if self.for_each else []),
            *(examples.EXPECT_PLANS if self.expect else ()),
        ]
        turns = []
        for task, steps in shown:
            numbered = [{"id": f"E{n}"} | step for n, step in enumerate(steps, 1)]
            turns.append(Message("user", f"{examples.HEADING} Task: {task}"))
            turns.append(Message("assistant", dump(numbered)))
        return turns

    def schema(self, *, first: bool) -> JsonObject:
        steps = {"anyOf": [self._step(tool) for tool in self.tools.values()]}
        return {"type": "array", "items": steps, "minItems": int(first), "maxItems": MAX_STEPS}

    def _step(self, tool: Tool) -> JsonObject:
        name = "(E[1-9][0-9]?|item)" if self.for_each else "E[1-9][0-9]?"
        reference = {"type": "string", "pattern": f"^#{name}{_PARTS if self.parts else ''}$"}
        properties = {
            key: reference if tool.built_in and key == "source" else {"anyOf": [schema, reference]}
            for key, schema in tool.parameters.get("properties", {}).items()
        }
        fields: JsonObject = {
            "id": {"type": "string", "pattern": "^E[1-9][0-9]?$"},
            "tool": {"const": tool.name},
        }
        if self.for_each:
            fields["for_each"] = reference
        fields["args"] = tool.parameters | {"properties": properties}
        if self.expect:
            value = {"type": ["string", "number", "boolean"]}
            part = {"part": {"type": "string"}} if "object" in _kinds(tool.returns) else {}
            tests = [closed_object(part | {name: value}) for name in COMPARISONS]
            fields["expect"] = {"anyOf": tests}
        return closed_object(fields, optional=("for_each", "expect"))


def _kinds(schema: JsonObject | None) -> list[str]:
    """The JSON types of a result, and of its items if it is a list."""
    if not schema:
        return []
    inner = [*schema.get("anyOf", []), schema.get("items")]
    return [schema.get("type", ""), *(kind for option in inner for kind in _kinds(option))]
