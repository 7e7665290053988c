"""A worked example. One form serves every strategy and protocol."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from pydantic import ConfigDict

from planloop.core.values import Json, JsonObject


@dataclass(frozen=True, kw_only=True)
class ExampleStep:
    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(extra="forbid")

    tool: str
    #: They may refer to earlier steps, as in a plan.
    args: JsonObject = field(default_factory=dict)
    result: Json = None
    thought: str = ""
    expect: JsonObject | None = None
    for_each: Json = None


@dataclass(frozen=True, kw_only=True)
class Example:
    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(extra="forbid")

    task: str
    steps: Sequence[ExampleStep] = ()
    answer: Json
    #: What its environment showed at the start.
    observation: str = ""

    def prefixed(self, prefix: str) -> "Example":
        return replace(self, steps=[replace(s, tool=prefix + s.tool) for s in self.steps])
