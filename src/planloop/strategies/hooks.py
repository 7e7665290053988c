"""ReAct as a class, for those who would rather override a hook than write the loop."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypeVar, cast

from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Overflow
from planloop.core.repeats import STUCK_AT
from planloop.core.status import Status, Stop, describe
from planloop.strategies.answers import answer_format, read_answer
from planloop.strategies.context_window import SHRINKS
from planloop.strategies.history import Step, halved, steps_of
from planloop.strategies.protocols import PROTOCOLS
from planloop.strategies.protocols.base import Action, Move, Protocol
from planloop.strategies.react import act_on, callable_tools
from planloop.strategies.replies import rejection, spoken, unreadable_reason
from planloop.trace.events import ReplyRejected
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
        state = await _awaited(self.init_state(ctx, task))
        while True:
            decision = await _awaited(self.decide(state))
            if decision and decision.tool is None:
                return decision.answer
            move, answer = (_move(decision), None) if decision else await self._ask(ctx, state)
            if not move.actions:
                return answer
            steps = steps_of(move, await act_on(ctx, move))
            for step in steps:
                state.steps, state._unread = state.steps + 1, len(steps)
                # A hook that changes the state in place easily forgets to return it.
                state = await _awaited(self.reduce(state, step)) or state
            if any(step.is_snapshot for step in steps):  # the opening one is now out of date
                ctx = ctx.derive(briefing=replace(ctx.briefing, snapshot="", images=()))

    @property
    def _parser(self) -> Callable[[str], Decision] | None:
        """The parser, also when it is a plain function set on a subclass, and so not a method."""
        found = inspect.getattr_static(self, "parser")
        plain = inspect.isfunction(found) and len(inspect.signature(found).parameters) == 1
        return found if plain else self.parser

    def _protocol(self, ctx: Context) -> Protocol:
        native = ctx.briefing.protocol == "native"
        return PROTOCOLS["text" if self._parser and native else ctx.briefing.protocol]

    async def _ask(self, ctx: Context, state: State) -> tuple[Move, Any]:
        note = ""
        for _ in range(STUCK_AT):
            reply = await self._send(ctx, state, note)
            try:
                move = self._read(ctx, reply)
                return move, None if move.actions else read_answer(ctx, move.answer)
            except Unreadable as error:
                problem = error
            ctx.note(ReplyRejected(reason=str(problem)))
            note = f"\n\nYou replied: {reply.content[:500]}\n{rejection(problem)}"
        raise Stop(Status.STUCK, unreadable_reason(STUCK_AT, problem))

    async def _send(self, ctx: Context, state: State, note: str) -> Message:
        protocol, shrinks = self._protocol(ctx), 0
        while True:
            system = await _awaited(self.build_system_prompt(state))
            user = await _awaited(self.prepare(state)) + note
            *head, last = ctx.opening(system, user, [] if self._parser else protocol.examples(ctx))
            request = protocol.request(
                ctx, [*head, replace(last, images=_images(state) or last.images)]
            )
            try:
                return await ctx.send(
                    replace(request, schema=None) if self._parser else request, "step"
                )
            except Overflow:
                if not state.scratchpad or shrinks == SHRINKS:
                    raise
            shrinks += 1
            read = max(len(state.scratchpad) - state._unread, 0)
            steps = state.scratchpad
            state.scratchpad = steps[(read + 1) // 2 :] if read else halved(ctx, steps)

    def _read(self, ctx: Context, reply: Message) -> Move:
        if not (parser := self._parser):
            return self._protocol(ctx).read(reply, callable_tools(ctx))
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
