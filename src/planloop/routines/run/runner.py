"""Sets up the runs of a routine."""

import copy
import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

from planloop.agent.runner import Job
from planloop.agent.setup import Setup, ToolLike, known_names, make_setup
from planloop.core.approval import Approver
from planloop.core.budget import Budget
from planloop.core.messages import Message
from planloop.core.run import Check, Run
from planloop.core.status import Verdict
from planloop.core.tools import Tool, make_tool
from planloop.core.toolset import Toolset
from planloop.core.window import DEFAULT_READING_WINDOW
from planloop.models import ModelLike
from planloop.routines.format.reader import Source
from planloop.routines.format.script import values_for
from planloop.routines.format.templates import Values
from planloop.routines.run.steps import argument_problem, is_signed_out, require_fit, with_pick
from planloop.routines.run.strategy import Following
from planloop.toolsets import Browser
from planloop.util.threads import call_any
from planloop.util.values import Json, JsonObject

#: A routine's length is known, so its limit on tool calls only guards against a long `for_each`.
DEFAULT_BUDGET = Budget(tool_calls=10_000)
NO_MODEL = "none"


@dataclass(frozen=True, kw_only=True)
class Runner:
    """What the runs of a routine have in common."""

    source: Source
    setup: Setup
    mends: bool
    small: bool
    check: Any = None
    check_timeout: float = 0
    #: The options of the command, if one is running it.
    command: JsonObject = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        source: Source,
        *,
        tools: Iterable[ToolLike],
        mend: ModelLike | None,
        budget: Budget | None,
        approve: Approver | None,
        check: Any = None,
        check_timeout: float = 0,
        reading_window: int = DEFAULT_READING_WINDOW,
        protocol: str | None = None,
    ) -> "Runner":
        if check is not None and not callable(check):
            raise TypeError(f"check= takes a function of the run, not {check!r}.")
        if isinstance(mend, bool):
            raise TypeError('mend= takes the model that is to mend, such as "local".')
        budget = DEFAULT_BUDGET if budget is None else budget
        setup = make_setup(
            _no_model if mend is None else mend,
            tools=tools,
            strategy=Following(source, {}, mends=False, small=False),
            protocol=protocol,
            instructions="",
            budget=replace(budget, usd=None) if mend is None else budget,
            reading_window=reading_window,
            approve=approve,
        )
        # A small model would be given only some of a browser's tools, and the routine needs all.
        model, small = copy.copy(setup.model), setup.model.traits.small
        model.traits = replace(model.traits, small=False)
        model.name = NO_MODEL if mend is None else model.name
        setup = replace(_opened_up(setup), model=model, strategy_name="routine", custom=False)
        return cls(
            source=source,
            setup=setup,
            mends=mend is not None,
            small=small,
            check=check,
            check_timeout=check_timeout,
        )

    def require_fit(self) -> None:
        """Check the steps against the tools, as far as that can be done with nothing open."""
        toolsets, tools = self.setup.toolsets, self._known_tools
        later = known_names(toolsets)
        if not all(toolset.tool_names for toolset in toolsets):
            later += [entry.tool for entry in self.source.script.steps]
        require_fit(self.source, tools, [name for name in later if name not in tools])

    def problem_with(self, given: Mapping[str, Json]) -> str | None:
        """Why these inputs cannot be run, as far as that can be told with nothing open."""
        script, tools = self.source.script, self._known_tools
        try:
            inputs = values_for(script, given)
        except ValueError as error:
            return str(error)
        steps = (entry for entry in script.steps if entry.tool in tools)
        return next(
            filter(None, (argument_problem(tools[s.tool], s.args, inputs) for s in steps)), None
        )

    @cached_property
    def _known_tools(self) -> dict[str, Tool]:
        tools = {tool.name: tool for tool in self.setup.tools}
        for toolset in self.setup.toolsets:
            tools |= _tools_of(toolset) if isinstance(toolset, Browser) else {}
        return with_pick(tools)

    def prepare(self, given: Mapping[str, Json]) -> tuple[Setup, Job]:
        """Raises ValueError if an input is wrong."""
        inputs = values_for(self.source.script, given)
        strategy = Following(self.source, inputs, mends=self.mends, small=self.small)
        routine = {"text": self.source.text, "inputs": inputs}
        job = Job(
            task=Values(inputs, {}).text(self.source.script.task),
            check=_judging(self.check, inputs),
            check_timeout=self.check_timeout if self.check else 0,
            command=self.command | {"routine": routine | {"mend": self.mends, "small": self.small}},
        )
        return replace(self.setup, strategy=strategy), job


def _judging(check: Any, inputs: JsonObject) -> Check:
    given = [dict(inputs)] if check and _takes_inputs(check) else []

    async def judge(run: Run) -> object:
        if is_signed_out(run):
            return Verdict.ERRORED
        return await call_any(check, run, *given) if check else Verdict.UNCHECKED

    return judge


def _takes_inputs(check: Any) -> bool:
    try:
        inspect.signature(check).bind(None)
    except TypeError:
        return True
    except ValueError:  # it has no signature
        return False
    return False


def _opened_up(setup: Setup) -> Setup:
    """A sub-agent's calls are saved in its place, so its tools stand in its place too."""
    found: list[Tool | Toolset] = []
    ahead: list[Tool | Toolset] = [*setup.tools, *setup.toolsets]
    while ahead:
        item = ahead.pop(0)
        inner = getattr(item.require_ready, "__self__", None) if isinstance(item, Tool) else None
        if isinstance(inner, Setup):
            ahead += [*inner.tools, *inner.toolsets]
        elif item not in found and set(known_names(found)).isdisjoint(known_names([item])):
            found.append(item)
    tools = [make_tool(item) for item in found if not isinstance(item, Toolset)]
    return replace(setup, tools=tools, toolsets=[one for one in found if isinstance(one, Toolset)])


def _tools_of(browser: Browser) -> dict[str, Tool]:
    from planloop.toolsets.browser.tools import described

    named = {browser.prefix + name: described(name, brief=False) for name in browser.tool_names}
    return {name: replace(tool, name=name) for name, tool in named.items()}


def _no_model(messages: list[Message]) -> NoReturn:
    raise RuntimeError("a routine runs with no model, unless it is given one to mend with")
