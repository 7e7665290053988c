"""The tools and the environments of one run: opened for real, or taken from a recording."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from pydantic import ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError

from planloop.agent.setup import Setup, SetupError, free_prefix, known_names, require_unique
from planloop.core.briefing import Example
from planloop.core.results import ErrorKind, ToolError, ToolResult, settle
from planloop.core.status import describe
from planloop.core.tools import Tool, check_name, make_tool
from planloop.core.toolset import Adaptive, Toolset
from planloop.runtime.session import LostEnvironments
from planloop.trace.events import ArgumentsChecked, Opened
from planloop.trace.recording import Recording
from planloop.util.schemas import problems_of
from planloop.util.threads import call_any
from planloop.util.values import JsonObject, digest, to_json


def noting_checks(tool: Tool, note: Callable[[ArgumentsChecked], None]) -> Tool:
    """The tool, reporting each set of arguments that it refuses or converts, once."""
    seen: set[str] = set()

    def report(args: JsonObject, **found: Any) -> None:
        if (hashed := digest([tool.name, args])) not in seen:
            seen.add(hashed)
            note(ArgumentsChecked(hash=hashed, tool=tool.name, **found))

    def validate(args: JsonObject) -> dict[str, Any]:
        try:
            keywords = tool.validate(args)
        except ValidationError as error:
            fields = ("type", "loc", "msg", "input")
            problems = [{k: v for k, v in p.items() if k in fields} for p in problems_of(error)]
            report(args, problems=to_json(problems))
            raise
        except Exception:
            report(args)
            raise
        bound = _fingerprint(tool.parameters, tool.as_bound(args, keywords))
        if bound != _fingerprint(tool.parameters, args):
            report(args, bound=bound)
        return keywords

    return replace(tool, validate=validate)


def stand_in(record: JsonObject, checks: Mapping[str, ArgumentsChecked]) -> Tool:
    """A recorded tool, as far as prompts and strategies can tell. It cannot be run."""

    def validate(args: JsonObject) -> dict[str, Any]:
        check = checks.get(digest([record["name"], args]))
        if check is None:
            return {"fingerprint": _fingerprint(record["parameters"], args)}
        if check.bound:
            return {"fingerprint": check.bound}
        if not check.problems:
            raise ValueError("the tool's own validator refused them")
        raise ValidationError.from_exception_data("Arguments", list(map(_detail, check.problems)))

    def function(**_: Any) -> NoReturn:
        raise ToolError("Its server no longer offers this tool.", kind=ErrorKind.NO_SUCH_TOOL)

    fields = ("name", "description", "parameters", "read_only", "returns", "situated")
    known = {name: record[name] for name in fields}
    return Tool(**known, validate=validate, function=function, is_async=False)


def _fingerprint(parameters: JsonObject, args: JsonObject) -> str:
    defaults = {
        name: schema.get("default")
        for name, schema in parameters.get("properties", {}).items()
        if isinstance(schema, dict)
    }
    return digest(defaults | args)


def _detail(problem: JsonObject) -> InitErrorDetails:
    kind = PydanticCustomError(problem["type"], problem["msg"])
    return {"type": kind, "loc": tuple(problem["loc"]), "input": problem["input"]}


@dataclass
class Equipment:
    tools: dict[str, Tool] = field(default_factory=dict)
    environments: list[tuple[Toolset, Any]] = field(default_factory=list)
    _adaptive: list[tuple[Adaptive, str]] = field(default_factory=list)
    _tools_of: list[list[Tool]] = field(default_factory=list)
    #: Those that an environment began to offer in the course of the run.
    _added: dict[str, Tool] = field(default_factory=dict)
    _checks: Mapping[str, ArgumentsChecked] = field(default_factory=dict)

    @property
    def examples(self) -> list[Example]:
        """The environments' own worked examples."""
        return [one.prefixed(prefix) for found, prefix in self._adaptive for one in found.examples]

    async def open(
        self,
        setup: Setup,
        stack: AsyncExitStack,
        folder: Path,
        note: Callable[[ArgumentsChecked], None],
        opened: Opened | None = None,
    ) -> None:
        """`opened` is how the run first began, if this is a resume."""
        tools = list(setup.tools)
        # A toolset keeps its folder, though a deploy may have changed its place in the list.
        had = [(one["name"], n) for n, one in enumerate(opened.toolsets if opened else ())]
        first_new = len(had)
        for index, toolset in enumerate(setup.toolsets):
            await stack.enter_async_context(toolset)
            kind = type(toolset).__name__
            place = next((had.pop(n)[1] for n, one in enumerate(had) if one[0] == kind), None)
            own_folder = folder / f"{kind.lower()}-{first_new + index if place is None else place}"
            environment = await stack.enter_async_context(toolset.open(own_folder))
            self.environments.append((toolset, environment))
            if isinstance(environment, Adaptive):
                environment.adapt(reading_window=setup.reading_window)
                if setup.model.traits.small:
                    environment.simplify()
            try:
                own, prefix = [make_tool(tool) for tool in environment.tools], toolset.prefix
                if toolset._clash_word:
                    taken = known_names([*tools, *setup.toolsets[index + 1 :]])
                    prefix = free_prefix(toolset._clash_word, known_names(own), taken)
                own = [replace(tool, name=check_name(prefix + tool.name)) for tool in own]
            except (TypeError, ValueError) as error:
                raise SetupError(str(error)) from None
            if toolset._reads_as_prose and setup.model.traits.small:
                own = [replace(tool, returns=None) for tool in own]
            if getattr(environment, "_changes_tools", False):
                own = [self._announcing(tool, environment, prefix, note) for tool in own]
            self._tools_of.append([noting_checks(tool, note) for tool in own])
            tools += self._tools_of[-1]
            if isinstance(environment, Adaptive):
                self._adaptive.append((environment, prefix))
        require_unique([tool.name for tool in tools])
        self.tools = {tool.name: tool for tool in tools}

    def _announcing(
        self, tool: Tool, environment: Any, prefix: str, note: Callable[[ArgumentsChecked], None]
    ) -> Tool:
        """The tool, telling of any others that its environment has gained by the time it ends."""

        async def function(**keywords: Any) -> ToolResult:
            result: ToolResult = await tool.function(**keywords)
            known = self.tools.keys() | self._added.keys()
            new = [one for one in environment.tools if prefix + one.name not in known]
            new = [replace(one, name=prefix + one.name) for one in new]
            if not new:
                return result
            for one in new:
                self._added[one.name] = noting_checks(
                    self._announcing(one, environment, prefix, note), note
                )
            records = [one.record | {"returns": one.returns, "situated": False} for one in new]
            result = settle(result, read_only=tool.read_only)
            told = "\n".join([result.text, "New tools:", *(one.listing for one in new)])
            return replace(result, text=told, facts=result.facts | {"new_tools": records})

        return replace(tool, function=function)

    def adopt(self, record: JsonObject) -> Tool:
        return self._added.get(record["name"]) or stand_in(record, self._checks)

    def take_from(self, recording: Recording, opened: Opened, own: Sequence[Tool]) -> None:
        """Open nothing: beside the agent's own functions, have stand-ins for toolsets' tools."""
        listed = {tool["name"]: tool for tool in opened.tools}
        checks = self._checks = recording.arguments[opened.path]
        recorded = (tool for toolset in opened.toolsets for tool in toolset["tools"])
        tools = [*own, *(stand_in(listed[tool["name"]] | tool, checks) for tool in recorded)]
        self.tools = {tool.name: tool for tool in tools}

    @property
    def record(self) -> list[JsonObject]:
        return [
            {
                "name": type(toolset).__name__,
                "tools": [
                    {"name": t.name, "returns": t.returns, "situated": t.situated} for t in own
                ],
            }
            for (toolset, _), own in zip(self.environments, self._tools_of, strict=True)
        ]

    async def observations(self, task: str) -> dict[int, ToolResult]:
        """What each environment shows first, by its toolset's index."""
        seen = [await _observe(environment, task) for _, environment in self.environments]
        return {index: result for index, result in enumerate(seen) if result}

    def lost_environments(self, task: str) -> LostEnvironments:
        """The environments that did not survive to be resumed."""
        lost_environments = LostEnvironments()
        for (toolset, environment), own in zip(self.environments, self._tools_of, strict=True):
            if not toolset.resumable or getattr(environment, "_made_afresh", False):
                lost_environments.add(
                    (tool.name for tool in own), partial(_look_again, environment, task)
                )
        return lost_environments

    async def suspend(self) -> None:
        """The run pauses. An environment that would be lost may note how to come back."""
        for _, environment in self.environments:
            if suspend := getattr(environment, "_suspend", None):
                await suspend()

    def warnings(self) -> list[str]:
        return [text for _, found in self.environments for text in getattr(found, "warnings", ())]


async def _observe(environment: Any, task: str) -> ToolResult | None:
    found = await call_any(environment.observe, task) if hasattr(environment, "observe") else None
    return settle(found, read_only=True) if found else None


async def _look_again(environment: Any, task: str) -> ToolResult | None:
    try:
        return await _observe(environment, task)
    except Exception as error:  # the model must hear of the loss all the same
        return ToolResult(text=f"It could not be looked at: {describe(error)}")
