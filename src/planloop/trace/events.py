"""The events that a trace is made of. docs/traces.md describes their stored form."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from planloop.core.budget import Usage, add_known
from planloop.core.effects import Write
from planloop.core.event import COMMON_FIELDS, EVENT_TYPES, Event
from planloop.core.results import Effect, Outcome, ToolResult
from planloop.util.values import Json, JsonObject

FORMAT_VERSION = 1


@dataclass(kw_only=True)
class UnknownEvent(Event):
    """An event of a type that a later release added."""

    rest: JsonObject

    @property
    def data(self) -> JsonObject:
        return self.rest


@dataclass(kw_only=True)
class RunStarted(Event):
    """The manifest: always the first line."""

    kind = "run_start"
    format: int = FORMAT_VERSION
    id: str
    planloop: str
    task: str
    model: str
    params: JsonObject
    price: JsonObject | None
    small: bool
    context_tokens: int | None = None
    strategy: str
    protocol: str
    instructions: str
    budget: JsonObject
    reading_window: int
    output: JsonObject | None
    #: Copies of earlier turns, which are only read: each has `id`, `task`, `answer` and `steps`.
    earlier: list[JsonObject] = field(default_factory=list)
    #: The ids of the turn that it follows up, and of the first.
    after: str | None = None
    conversation: str | None = None
    #: Not all earlier turns fit in its prompts, so it has a tool that searches them.
    searches_turns: bool = False
    metadata: JsonObject = field(default_factory=dict)
    has_deps: bool = False
    #: The rest of what it was built from, if a command or a job started it.
    spec: JsonObject | None = None
    #: Version 1 of `spec`, which is only read.
    command: JsonObject | None = None
    prompts: dict[str, str] = field(default_factory=dict)
    examples: list[JsonObject] = field(default_factory=list)
    #: The names of the `attachment` events that follow.
    attachments: list[str] = field(default_factory=list)

    @property
    def previous_turn(self) -> str | None:
        return self.earlier[-1].get("id") if self.earlier else self.after

    @property
    def first_turn(self) -> str:
        return (self.earlier[0].get("id") if self.earlier else self.conversation) or self.id


@dataclass(kw_only=True)
class Attached(Event):
    """A file that came with the task."""

    kind = "attachment"
    name: str
    media_type: str
    text: str
    #: Blob ids.
    images: list[str]
    pdf: str | None = None


@dataclass(kw_only=True)
class Opened(Event):
    """The tools and the opening observations that an agent starts with."""

    kind = "opened"
    tools: list[JsonObject]
    #: A message id.
    observation: str | None = None
    #: Each has `name`, and `tools` with what a replay needs beyond their entries above.
    toolsets: list[JsonObject] = field(default_factory=list)
    #: The uncut parts of `observation`: each has `toolset` (an index), `message` and `facts`.
    observations: list[JsonObject] = field(default_factory=list)
    #: The toolsets' own worked examples.
    examples: list[JsonObject] = field(default_factory=list)
    #: The tools that need approval, and whether the agent has an approver. A trace may lack these.
    need_approval: list[str] | None = None
    has_approver: bool | None = None


@dataclass(kw_only=True)
class Resumed(Event):
    """The run goes on. Any ending before this no longer holds."""

    kind = "resume"
    planloop: str
    model: str
    budget: JsonObject
    #: Its active time so far.
    seconds: float


@dataclass(kw_only=True)
class MessageStored(Event):
    kind = "message"
    id: str
    message: JsonObject


@dataclass(kw_only=True)
class BlobStored(Event):
    """An image, a schema or a list of tools, kept once."""

    kind = "blob"
    id: str
    media_type: str
    content: Json


@dataclass(kw_only=True)
class ModelRequested(Event):
    """A prompt: the first `keep` messages of the request at `extends`, then `messages`."""

    kind = "model_request"
    hash: str
    purpose: str
    model: str
    extends: int | None
    keep: int
    messages: list[str]
    tools: str | None = None
    schema: str | None = None
    max_tokens: int | None = None
    stop: list[str] = field(default_factory=list)

    @property
    def length(self) -> int:
        return self.keep + len(self.messages)


@dataclass(kw_only=True)
class ModelReplied(Event):
    """A reply. It is stored here, and later prompts refer to it by `id`."""

    kind = "model_reply"
    id: str
    message: JsonObject
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    usd: float | None
    seconds: float
    #: The `tokens` and `usd` that the budget was charged, if a count was not reported.
    estimate: JsonObject | None = None
    #: The model that gave it, if the agent has several.
    model: str | None = None


@dataclass(kw_only=True)
class ModelFailed(Event):
    kind = "model_error"
    error: str
    context_full: bool = False


@dataclass(kw_only=True)
class ToolCalled(Event):
    kind = "tool_call"
    hash: str
    tool: str
    args: Json
    read_only: bool
    #: False for a call that was refused before it ran, and for built-in steps.
    counted: bool
    step: str | None = None
    #: The number of the program that made it, and the line there, from 1.
    program: int | None = None
    line: int | None = None
    #: The model's own arguments, which `hash` is of, if an approver changed them.
    proposed: Json = None

    def as_write(self, result: ToolResult) -> Write:
        return Write(
            path=self.path, tool=self.tool, args=self.args, result=result, proposed=self.proposed
        )


@dataclass(kw_only=True)
class ToolReturned(Event):
    kind = "tool_result"
    tool: str
    outcome: Outcome
    value: Json
    #: None when the model reads the value itself.
    text: str | None
    images: list[str]
    facts: JsonObject
    seconds: float
    #: Read these two through the index, since a trace may lack them.
    effect: Effect | None = None
    error_kind: str | None = None


@dataclass(kw_only=True)
class ApprovalRequested(Event):
    """A call is put to an approver. It has no `tool_call` until that is settled."""

    kind = "approval_request"
    hash: str
    tool: str
    args: Json
    step: str | None = None
    program: int | None = None
    line: int | None = None
    #: What the call would act on, as data and as a sentence, if its tool can say.
    target: Json = None
    text: str = ""


@dataclass(kw_only=True)
class QuestionAsked(ApprovalRequested):
    """A call of `ask_user`, with the question as its `text`."""

    kind = "question"


@dataclass(kw_only=True)
class ApprovalDecided(Event):
    kind = "approval"
    #: `allow`, `refuse`, `pause` or `lapsed`; for a question `answer`, with that as the reason.
    decision: str
    #: `function`, `terminal`, `resume` or `earlier`; None if nobody decided.
    by: str | None = None
    reason: str | None = None
    #: The arguments that an approver gave in place of the model's.
    args: JsonObject | None = None


@dataclass(kw_only=True)
class CutShort(Event):
    """A write whose effect is unknown was about to be made again."""

    kind = "cut_short"
    tool: str
    args: Json
    #: `pause`, `retry` or `skip`.
    choice: str
    program: int | None = None
    line: int | None = None


@dataclass(kw_only=True)
class ArgumentsChecked(Event):
    """What a toolset's tool made of some arguments, where its schema alone does not tell."""

    kind = "arguments"
    hash: str
    tool: str
    #: A hash of the converted arguments; None if they were refused.
    bound: str | None = None
    problems: list[JsonObject] = field(default_factory=list)


@dataclass(kw_only=True)
class Sampled(Event):
    """What the clock or the source of random numbers gave, or how long the run slept."""

    kind = "sample"
    #: `clock`, `random` or `sleep`.
    source: str
    value: Json


@dataclass(kw_only=True)
class Restarted(Event):
    """The strategy no longer followed its record, so it began again, told what had been done."""

    kind = "restart"
    #: Where it parted from the record.
    reason: str


@dataclass(kw_only=True)
class ProgramStarted(Event):
    """The model wrote a program. An agent's programs are numbered from 1."""

    kind = "program"
    number: int
    source: str
    #: The parameters, in order, of each tool that it names.
    parameters: dict[str, list[str]] = field(default_factory=dict)


@dataclass(kw_only=True)
class ProgramEnded(Event):
    """A program is over. One that a pause, a cancel or the budget interrupted has no end."""

    kind = "program_end"
    number: int
    #: `finished` (it gave the answer), `ended` (it reached its last line), `invalid` (the check
    #: found a fault, so none of it ran), `raised`, `repeat` (it came to an earlier program's
    #: write), `edited` (an approver changed a call's arguments),
    #: `misfit` (its answer had the wrong type), `skipped` (it needed the value of a write
    #: that the user chose to skip), `limit` or `crashed`.
    state: str
    #: What it printed.
    output: str = ""
    #: It printed more than the model is shown, so `output` is only a part.
    output_cut: bool = False
    error: str | None = None
    line: int | None = None
    #: How often it had called out when a limit or a crash stopped it, so that a replay stops there.
    host_calls: int | None = None


@dataclass(kw_only=True)
class Planned(Event):
    kind = "plan"
    number: int
    steps: list[JsonObject]


@dataclass(kw_only=True)
class StepPassedOver(Event):
    """A plan step that made no call: it is `reused`, `skipped` or `failed`."""

    kind = "step"
    step: str
    state: str
    reason: str


@dataclass(kw_only=True)
class Expected(Event):
    kind = "expect"
    step: str
    condition: str
    held: bool


@dataclass(kw_only=True)
class RepairStarted(Event):
    kind = "repair_start"
    step: str
    problem: str


@dataclass(kw_only=True)
class RepairEnded(Event):
    kind = "repair_end"
    step: str
    repaired: bool
    value: Json = None


@dataclass(kw_only=True)
class ReplyRejected(Event):
    """A reply that could not be read, and what the model was told."""

    kind = "rejected"
    reason: str


@dataclass(kw_only=True)
class Nudged(Event):
    kind = "nudge"
    repeats: int
    text: str


@dataclass(kw_only=True)
class Compacted(Event):
    """A prompt was made shorter: a history of `before` messages gave way to `kept` steps."""

    kind = "compaction"
    reason: str
    before: int
    kept: int
    summary: str


@dataclass(kw_only=True)
class TextArrived(Event):
    """A piece of a reply that is still being written. Only a stream has these, not the trace."""

    kind = "text"
    #: Where it goes in the reply. A retried request starts again from 0.
    offset: int
    text: str


@dataclass(kw_only=True)
class AnswerArrived(TextArrived):
    """A piece of the run's answer. It replaces whatever came at its offset and after."""

    kind = "answer"


@dataclass(kw_only=True)
class Stopped(Event):
    """The point at which a limit ended the run, or a sub-agent's part of it."""

    kind = "stop"
    status: str
    reason: str
    #: The field of the budget that was spent, if one was.
    limit: str | None = None


@dataclass(kw_only=True)
class Warned(Event):
    kind = "warning"
    text: str


@dataclass(kw_only=True)
class RunEnded(Event):
    """The ending. A later one supersedes an earlier one."""

    kind = "run_end"
    status: str
    reason: str | None
    answer: Json
    verdict: str
    verdict_reason: str | None = None
    usage: JsonObject

    def __post_init__(self) -> None:
        #: On a live event, the finished Run. It is how a stream's reader gets it.
        self.run: Any = None


@cache
def _reader(kind: str) -> TypeAdapter[Event]:
    return TypeAdapter(EVENT_TYPES.get(kind, UnknownEvent))


def read_event(record: JsonObject) -> Event:
    """Build an event from its stored form, passing over unknown fields. Raises ValueError."""
    if not isinstance(record, dict) or any(name not in record for name in COMMON_FIELDS):
        raise ValueError("it is not an event")
    if (kind := str(record["type"])) in EVENT_TYPES:
        return _reader(kind).validate_python(record)
    rest = {name: value for name, value in record.items() if name not in COMMON_FIELDS}
    return _reader("").validate_python(record | {"rest": rest})


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"


def usage_of(events: Sequence[Event], seconds: float) -> Usage:
    """Add up a trace. A model call counts once it has been answered."""
    replies = [event for event in events if isinstance(event, ModelReplied)]
    input_tokens: int | None = 0
    cached_tokens: int | None = 0
    output_tokens: int | None = 0
    usd: float | None = 0.0
    for reply in replies:
        input_tokens = add_known(input_tokens, reply.input_tokens)
        cached_tokens = add_known(cached_tokens, reply.cached_tokens)
        output_tokens = add_known(output_tokens, reply.output_tokens)
        usd = add_known(usd, reply.usd)
    return Usage(
        llm_calls=len(replies),
        tool_calls=len({e.path for e in events if isinstance(e, ToolCalled) and e.counted}),
        input_tokens=input_tokens,
        cached_tokens=cached_tokens,
        output_tokens=output_tokens,
        usd=usd if usd is None else round(usd, 10),
        seconds=round(seconds, 6),
    )
