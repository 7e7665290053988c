"""The one place where strategies learn what differs for a small model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from planloop.core.briefing import Example
from planloop.core.context import Context
from planloop.strategies.small import examples, prompts
from planloop.strategies.small.plan_guide import PlanGuide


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


_USUAL = Style()
_SMALL = Style(
    prompts=prompts.PROMPTS,
    episodes=examples.EPISODES,
    extractions=examples.EXTRACTIONS,
    constrains_answers=True,
    plan_guide=PlanGuide,
)


def style_of(ctx: Context) -> Style:
    return _SMALL if ctx.briefing.small else _USUAL
