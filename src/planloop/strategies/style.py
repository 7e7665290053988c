"""The one place where strategies learn what differs for a small model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from planloop.core.briefing import Example
from planloop.core.context import Context
from planloop.strategies.small import examples, prompts
from planloop.strategies.small.plan_guide import PlanGuide

if TYPE_CHECKING:
    from planloop.strategies.program.functions import Functions
    from planloop.strategies.program.protocol import ProgramProtocol


@dataclass(frozen=True, kw_only=True)
class Style:
    """How a model is asked. The defaults suit one that can follow a description of a format."""

    #: Prompts that take the place of the usual ones, by name.
    prompts: Mapping[str, str] = field(default_factory=dict)
    #: Worked examples for ReAct and CoT, where neither the user nor a toolset gave any.
    episodes: Sequence[Example] = ()
    #: Worked examples for `extract`: a text, a question and its answer.
    extractions: Sequence[tuple[str, str, str]] = ()
    #: Whether a typed answer is held to its schema as it is written.
    constrains_answers: bool = False
    plan_guide: type[PlanGuide] | None = None
    #: Makes the protocol that takes the place of the usual one under `auto`.
    program_protocol: "Callable[[Functions], ProgramProtocol] | None" = None


def _small_program_protocol(functions: "Functions") -> "ProgramProtocol":
    # Imported late, since its base class asks for the style.
    from planloop.strategies.small.program_protocol import SmallProgramProtocol

    return SmallProgramProtocol(functions)


_USUAL = Style()
_SMALL = Style(
    prompts=prompts.PROMPTS,
    episodes=examples.EPISODES,
    extractions=examples.EXTRACTIONS,
    constrains_answers=True,
    plan_guide=PlanGuide,
    program_protocol=_small_program_protocol,
)


def style_of(ctx: Context) -> Style:
    return _SMALL if ctx.briefing.small else _USUAL
