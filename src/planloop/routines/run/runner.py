"""Sets up the runs of a routine."""

import copy
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from planloop.agent.runner import Job
from planloop.agent.setup import Setup, known_names
from planloop.agent.spec import RunSpec
from planloop.core.budget import Budget
from planloop.core.run import Check, Run
from planloop.core.status import Verdict
from planloop.core.tools import Tool, make_tool
from planloop.core.toolset import Toolset
from planloop.core.window import Window
from planloop.routines.format.script import values_for
from planloop.routines.format.templates import Values
from planloop.routines.format.yaml_file import Source, read
from planloop.routines.run.steps import is_signed_out, require_fit, unfit_input
from planloop.routines.run.strategy import Following
from planloop.toolsets import Browser
from planloop.util.threads import call_any
from planloop.util.values import Json, JsonObject

#: No model chooses its calls, so the limit on them only guards against a loop with no end.
DEFAULT_BUDGET = Budget(tool_calls=10_000)
NO_MODEL = "none"


@dataclass(frozen=True, kw_only=True)
class Runner:
    """What the runs of a routine have in common."""

    source: Source
    spec: RunSpec
    setup: Setup
    mends: bool
    small: bool

    @classmethod
    def of(cls, source: Source, spec: RunSpec, *, mends: bool) -> "Runner":
        """Unless it `mends` or its program asks, the spec's model is not used."""
        own = replace(spec, strategy=Following(source, {}, mends=False, small=False))
        own = replace(own, budget=DEFAULT_BUDGET) if own.budget is None else own
        uses_model = mends or asks_model(source)
        if not uses_model:
            own = replace(own.without_model(), small=None, context_tokens=None)
        setup = own.build()
        # A small model would be given only some of a browser's tools, and the routine needs all.
        model, small = copy.copy(setup.model), setup.model.traits.small
        model.traits = replace(model.traits, small=False)
        model.name = model.name if uses_model else NO_MODEL
        setup = replace(_opened_up(setup), model=model, strategy_name="routine", custom=False)
        return cls(source=source, spec=spec, setup=setup, mends=mends, small=small)

    def require_fit(self) -> None:
        """Check the steps against the tools, as far as that can be done with nothing open."""
        toolsets, tools = self.setup.toolsets, self._known_tools
        later = [*known_names(toolsets), Window(self.setup.reading_window, frozenset()).tool.name]
        if not all(toolset.tool_names for toolset in toolsets):
            later += self.source.program.called
        require_fit(self.source, tools, [name for name in later if name not in tools])

    def problem_with(self, given: Mapping[str, Json]) -> str | None:
        """Why these inputs cannot be run, as far as that can be told with nothing open."""
        script, tools = self.source.script, self._known_tools
        try:
            inputs = values_for(script, given)
        except ValueError as error:
            return str(error)
        return unfit_input(self.source, tools, inputs)

    @cached_property
    def _known_tools(self) -> dict[str, Tool]:
        tools = {tool.name: tool for tool in self.setup.tools}
        for toolset in self.setup.toolsets:
            tools |= _tools_of(toolset) if isinstance(toolset, Browser) else {}
        return tools

    def prepare(self, given: Mapping[str, Json]) -> tuple[Setup, Job]:
        """Raises ValueError if an input is wrong."""
        inputs = values_for(self.source.script, given)
        strategy = Following(self.source, inputs, mends=self.mends, small=self.small)
        check = self.setup.check
        options: JsonObject = {"text": self.source.text, "inputs": inputs}
        options |= {"mend": self.mends, "small": self.small}
        job = Job(
            task=Values(inputs, {}).text(self.source.script.task),
            check=_judging(check, inputs),
            check_timeout=self.spec.check_timeout if check else 0,
            spec=(self.spec.record or {}) | {"options": options},
        )
        return replace(self.setup, strategy=strategy), job


def asks_model(source: Source) -> bool:
    return not source.program.called.isdisjoint(("ask", "explore"))


def prepare(spec: RunSpec, task: str) -> tuple[Setup, Job]:
    """A stored run again. Its spec has the routine's text, so the file may have changed or gone."""
    options = spec.options
    runner = Runner.of(read(options["text"], "The routine"), spec, mends=options["mend"])
    return replace(runner, small=options["small"]).prepare(options["inputs"])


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
    """A sub-agent's calls are saved in its place, so its tools stand beside it."""
    found: list[Tool | Toolset] = []
    ahead: list[Tool | Toolset] = [*setup.tools, *setup.toolsets]
    while ahead:
        item = ahead.pop(0)
        inner = getattr(item.require_ready, "__self__", None) if isinstance(item, Tool) else None
        if isinstance(inner, Setup):
            ahead += [*inner.tools, *inner.toolsets]
        if item not in found and set(known_names(found)).isdisjoint(known_names([item])):
            found.append(item)
    tools = [make_tool(item) for item in found if not isinstance(item, Toolset)]
    return replace(setup, tools=tools, toolsets=[one for one in found if isinstance(one, Toolset)])


def _tools_of(browser: Browser) -> dict[str, Tool]:
    from planloop.toolsets.browser.tools import described

    named = {browser.prefix + name: described(name, brief=False) for name in browser.tool_names}
    return {name: replace(tool, name=name) for name, tool in named.items()}
