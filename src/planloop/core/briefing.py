"""What an agent knows before its first call: instructions, examples and the answer's type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from pydantic import ConfigDict, PydanticUserError, TypeAdapter

from planloop.core.messages import Attachment
from planloop.core.results import ToolResult
from planloop.util.schemas import portable, show_type, tidy
from planloop.util.values import Json, JsonObject, encode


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


class Output:
    """The type that a run's answer must have."""

    def __init__(self, kind: Any) -> None:
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(portable(kind))
            self.schema = tidy(self._adapter.json_schema())
        except PydanticUserError:
            raise TypeError(f"output={kind!r} is not a type that has a JSON form.") from None

    @property
    def shape(self) -> str:
        return show_type(self.schema)

    def validate(self, value: Json) -> Any:
        """Raises ValidationError."""
        return self._adapter.validate_json(encode(value))


@dataclass(frozen=True, kw_only=True)
class ToolIndex:
    """What a prompt has in place of very many tools."""

    listed: Sequence[str]
    #: The tool through which a native call reaches one that is not listed.
    dispatcher: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """What an agent knows before its first call, apart from the task and the tools."""

    instructions: str = ""
    #: A reference to the earlier turns, which the context fills in; and opening observations.
    background: str = ""
    #: The opening observations that a compaction drops, along with the images.
    snapshot: str = ""
    images: tuple[bytes, ...] = ()
    #: The task's files, cut to fit. A compaction keeps them.
    attachments: Sequence[Attachment] = ()
    #: The opening observations one by one, each with its `facts`.
    observations: Sequence[ToolResult] = ()
    tool_index: ToolIndex | None = None
    output: Output | None = None
    prompts: Mapping[str, str] = field(default_factory=dict)
    examples: Sequence[Example] = ()
    #: What a ReAct step's thought is to hold; None for no thoughts.
    thought: str | None = "what to do next"
    protocol: str
    small: bool
    plan_tokens: int | None
