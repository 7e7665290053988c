"""ReAct as a class, for those who would rather override a hook than write the loop."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypeVar, cast

from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Overflow
from planloop.core.results import ToolResult
from planloop.core.status import describe
from planloop.strategies.context_window import SHRINKS
from planloop.strategies.protocols import PROTOCOLS
from planloop.strategies.protocols.base import Action, Move, Protocol
from planloop.strategies.react import (
    Observation,
    Step,
    call_tools,
    callable_tools,
    halved,
    react_loop,
    steps_of,
)
from planloop.strategies.replies import answer_format, read_answer, rejection, spoken
from planloop.util.lenient_json import Unreadable
from planloop.util.values import as_text, to_json

T = TypeVar("T")
_Maybe: TypeAlias = T | Awaitable[T]


@dataclass(frozen=True, kw_only=True)
class Decision:
    """A step of a `ReAct` agent: a `tool` with its `args`, or the final `answer`."""

    tool: str | None = None
    args: Mapping[str, Any] = field(default_factory=dict)
    answer: Any = None
    thought: str = ""

    def __post_init__(self) -> None:
        if (self.tool is None) == (self.answer is None):
            raise TypeError("A Decision has either a tool or an answer.")


@dataclass(kw_only=True)
class State:
    """One run's state. Keep your own in `data`, not on the agent, which serves many runs."""

    ctx: Context
    task: str
    #: The latest steps, each with `thought`, `tool`, `args` and `result`.
    scratchpad: list[Step] = field(default_factory=list)
    #: How many steps there have been.
    steps: int = 0
    data: dict[str, Any] = field(default_factory=dict)
    #: The steps of the latest move. They are all shown, however short the scratchpad is.
    _unread: int = field(default=1, repr=False)


class ReAct:
    """A strategy to subclass. Any hook may be async.

    Each model call is a fresh prompt made from the state, so its size stays bounded.

    Args:
        last_steps: How many steps the scratchpad keeps.
        parser: Reads a reply's text in place of the protocol. A ValueError or LookupError that it
            raises goes to the model.
    """

    #: For type hints in a subclass.
    State: TypeAlias = State
    Step: TypeAlias = Step

    last_steps = 10
    parser: Callable[[str], Decision] | None = None

    def __init__(
        self, *, last_steps: int | None = None, parser: Callable[[str], Decision] | None = None
    ) -> None:
        if last_steps is not None:
            if last_steps < 1:
                raise ValueError(f"last_steps is 1 or more, not {last_steps}.")
            self.last_steps = last_steps
        if parser:
            self.parser = parser

    def init_state(self, ctx: Context, task: str) -> State:
        """A run's first state. By default, an empty scratchpad."""
        return State(ctx=ctx, task=task)

    def build_system_prompt(self, state: State) -> str:
        """By default, the tools and the form of a reply. The agent's instructions follow it."""
        return self._protocol(state.ctx).system(state.ctx)

    def prepare(self, state: State) -> str:
        """The user message. By default, the task and the scratchpad."""
        text = f"Task: {state.task}{answer_format(state.ctx)}"
        if not state.scratchpad:
            return text
        heading = f"Your last {len(state.scratchpad)} of {state.steps} steps:"
        return "\n\n".join([text, heading, *map(str, state.scratchpad)])

    def decide(self, state: State) -> _Maybe[Decision | None]:
        """Return a decision, which costs no model call, or None to ask the model."""
        return None

    def reduce(self, state: State, step: Step) -> _Maybe[State]:
        """Take in a finished step. By default, add it to the scratchpad."""
        state.scratchpad = [*state.scratchpad, step][-max(self.last_steps, state._unread) :]
        return state

    async def __call__(self, ctx: Context, task: str) -> Any:
        hooks = _Hooks(self, ctx, await _awaited(self.init_state(ctx, task)))
        return (await react_loop(ctx, hooks, hooks.act, hooks.accept)).answer_or_stop()

    @property
    def _parser(self) -> Callable[[str], Decision] | None:
        """The parser, also when it is a plain function set on a subclass, and so not a method."""
        found = inspect.getattr_static(self, "parser")
        plain = inspect.isfunction(found) and len(inspect.signature(found).parameters) == 1
        return found if plain else self.parser

    def _protocol(self, ctx: Context) -> Protocol:
        native = ctx.briefing.protocol == "native"
        return PROTOCOLS["text" if self._parser and native else ctx.briefing.protocol]


class _Hooks:
    """One run's conversation, as an agent's hooks make it."""

    def __init__(self, agent: ReAct, ctx: Context, state: State) -> None:
        self._agent, self._ctx, self._state = agent, ctx, state
        self._decision: Decision | None = None
        #: What the next prompt says of a reply that was not used.
        self._note = ""

    async def next_move(self) -> Move:
        if not self._note:  # `decide` is asked once a step, however many replies that takes
            self._decision = await _awaited(self._agent.decide(self._state))
        if decision := self._decision:
            return Move() if decision.tool is None else _move(decision)
        self._reply = await self._send()
        return self._read(self._reply)

    def accept(self, text: str) -> Any:
        return self._decision.answer if self._decision else read_answer(self._ctx, text)

    async def act(self, move: Move) -> Observation:
        return await call_tools(self._ctx, move)

    async def add(self, move: Move, results: Sequence[ToolResult]) -> None:
        ctx, state, steps = self._ctx, self._state, steps_of(move, results)
        for step in steps:
            state.steps, state._unread = state.steps + 1, len(steps)
            # A hook that changes the state in place easily forgets to return it.
            state = await _awaited(self._agent.reduce(state, step)) or state
        self._state, self._note = state, ""
        if any(step.is_snapshot for step in steps):  # the opening one is now out of date
            self._ctx = ctx.derive(briefing=replace(ctx.briefing, snapshot="", images=()))

    def reject(self, problem: Unreadable) -> None:
        self._note = f"\n\nYou replied: {self._reply.content[:500]}\n{rejection(problem)}"

    async def _send(self) -> Message:
        agent, ctx, state = self._agent, self._ctx, self._state
        protocol, parser, shrinks = agent._protocol(ctx), agent._parser, 0
        while True:
            system = await _awaited(agent.build_system_prompt(state))
            user = await _awaited(agent.prepare(state)) + self._note
            *head, last = ctx.opening(system, user, [] if parser else protocol.examples(ctx))
            attached = tuple(image for one in ctx.briefing.attachments for image in one.images)
            images = attached + (_images(state) or ctx.briefing.images)
            request = protocol.request(ctx, [*head, replace(last, images=images)])
            try:
                return await ctx.send(replace(request, schema=None) if parser else request, "step")
            except Overflow:
                if not state.scratchpad or shrinks == SHRINKS:
                    raise
            shrinks += 1
            read = max(len(state.scratchpad) - state._unread, 0)
            steps = state.scratchpad
            state.scratchpad = steps[(read + 1) // 2 :] if read else halved(ctx, steps)

    def _read(self, reply: Message) -> Move:
        if not (parser := self._agent._parser):
            return self._agent._protocol(self._ctx).read(reply, callable_tools(self._ctx))
        text = spoken(reply)
        try:
            return _move(parser(text))
        except (ValueError, LookupError) as error:
            raise Unreadable(
                str(error) if isinstance(error, ValueError) else describe(error)
            ) from None


def _images(state: State) -> tuple[bytes, ...]:
    """Those of the latest move, or else the last that the scratchpad holds."""
    latest = tuple(i for step in state.scratchpad[-state._unread :] for i in step.result.images)
    earlier = (step.result.images for step in reversed(state.scratchpad) if step.result.images)
    return latest or next(earlier, ())


def _move(decision: Decision) -> Move:
    if not isinstance(decision, Decision):
        raise TypeError(f"A Decision was expected, not {decision!r}.")
    if decision.tool is None:
        return Move(answer=as_text(to_json(decision.answer)))
    return Move([Action(decision.tool, to_json(dict(decision.args)))], thought=decision.thought)


async def _awaited(value: _Maybe[T]) -> T:
    return cast(T, await value if inspect.isawaitable(value) else value)
