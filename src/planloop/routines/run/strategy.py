"""The strategy that follows a routine: its program, run as `auto` runs one, with its marks kept."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from planloop.agent.setup import SetupError
from planloop.core.context import Context, Origin
from planloop.core.effects import Write
from planloop.core.results import ErrorKind, ToolResult, failure
from planloop.core.status import Status, Stop
from planloop.core.tools import Tool
from planloop.routines.format import browser
from planloop.routines.format.helpers import HELPERS, Unmet
from planloop.routines.format.program import MARKS
from planloop.routines.format.yaml_file import Source
from planloop.routines.run import mending
from planloop.routines.run.steps import (
    FELL_SHORT,
    SignedOut,
    Step,
    is_change,
    may_mend,
    require_fit,
    status_after,
    unfit_input,
)
from planloop.strategies.plan.conditions import NotComparable
from planloop.strategies.plan.progress import brief_call, what_happened
from planloop.strategies.program import source as programs
from planloop.strategies.program.interpreter import Ended, Interpreter, Running
from planloop.strategies.program.sandbox import HostCall
from planloop.strategies.references import MissingPart
from planloop.strategies.replies import stop_if_infeasible
from planloop.util.lenient_json import Unreadable
from planloop.util.values import Json, JsonObject, shorten, to_json

_SIGNED_OUT = "The login has expired or is missing"
_LOST = "the browser was lost after a lasting change. See what took effect, and do the rest."
_NO_FINISH = "it came to its end without finish, where the model would have been asked what to do."

#: Each routine as it was last checked, and against what. A batch would check it for every row.
_checks: WeakKeyDictionary[Source, tuple[object, programs.Source]] = WeakKeyDictionary()


class Following:
    """One run of a routine."""

    def __init__(self, source: Source, inputs: JsonObject, *, mends: bool, small: bool) -> None:
        self._source, self._inputs, self._mends, self._small = source, inputs, mends, small

    async def __call__(self, ctx: Context, task: str) -> Json:
        self._require_ready(ctx)
        # There are writes already only if the run has had to begin again from its record.
        made = list(ctx.writes)
        if any(ctx.tools[write.tool].situated for write in made if write.tool in ctx.tools):
            raise Stop(Status.ERROR, f"The routine stopped: {_LOST}")
        while True:
            follower = Follower(ctx, task, self._source, self._inputs, made)
            follower.mends_left, follower.small = mending.MAX_STEPS * self._mends, self._small
            try:
                return await follower.follow()
            except Stop:
                if not follower.may_start_over:
                    raise
            ctx.accept_lost_environments()

    def _require_ready(self, ctx: Context) -> None:
        """Nothing runs if a later step is bound to fail."""
        script = self._source.script
        openings = [seen for seen in ctx.briefing.observations if "snapshot" in seen.facts]
        for name in script.secrets:
            if not any(name in browser.secrets_offered(seen) for seen in openings):
                raise SetupError(f"The routine types the secret {name}, and the browser has none.")
        try:
            require_fit(self._source, {**ctx.tools, ctx.window.tool.name: ctx.window.tool})
        except ValueError as error:
            raise SetupError(str(error)) from None
        if problem := unfit_input(self._source, ctx.tools, self._inputs):
            raise Stop(Status.INFEASIBLE, f"Nothing was run, because of {problem}")
        if openings and browser.demands_sign_in(openings[0]) and not script.sees_sign_in:
            here = browser.path_of(openings[0].facts.get("url", ""))
            ctx.note(SignedOut())
            raise Stop(Status.ERROR, f"{_SIGNED_OUT}: the site asks for one at {here}.")


class Follower(Interpreter):
    """`made` holds writes whose results are taken in place of making them again."""

    _helpers, _marks, _goes_on = HELPERS, MARKS, False

    def __init__(
        self, ctx: Context, task: str, source: Source, inputs: JsonObject, made: list[Write]
    ) -> None:
        variables = {one: inputs[name] for name, one in source.program.variables.items()}
        super().__init__(ctx, task, variables)
        self._task, self._source, self._inputs, self._made = task, source, inputs, made
        self.mends_left, self.small = 0, False
        #: A resume has lost the browser, but nothing that lasts was done in it.
        self.may_start_over = False
        self._has_committed = False
        self._page, self._last = source.script.starts, ToolResult()
        self._mended: dict[tuple[str, int | None], JsonObject] = {}
        self._stop: Stop | None = None
        #: What the latest call that failed would mean, if the program does not handle it.
        self._failure: Stop | None = None
        #: That of the latest write that failed, and whether any write has worked.
        self._refusal: Stop | None = None
        self._has_written = False

    async def follow(self) -> Json:
        """The answer. Raises Stop."""
        outcome = await self.run(self._source.program.text)
        end = outcome.end
        if end.state == "finished":
            # An answer that only reports a refusal would have a batch take the row as done.
            if self._refusal and not self._has_written:
                raise self._refusal
            return outcome.answer
        if end.state == "invalid":
            raise SetupError(str(self._source.error([(end.line, end.error or "")])))
        if self._stop:
            raise self._stop
        raised = end.state == "raised" and (end.error or "").startswith("ToolError")
        if self._failure and (end.state == "ended" or raised):
            raise self._failure
        if end.state != "ended":
            raise self._stopped(Status.STUCK, end.line, end.error or "")
        if self.functions.own["finish"] in self._source.program.called:
            printed = f" It printed: {shorten(end.output.strip(), 500)}" if end.output else ""
            raise Stop(Status.STUCK, f"The routine stopped: {_NO_FINISH}{printed}")
        return self._last.value

    async def _checked(self, text: str, orders: Mapping[str, Sequence[str]]) -> programs.Source:
        tools = self.functions.tools.items()
        against = orders, [(name, tool.read_only) for name, tool in tools]
        if (last := _checks.get(self._source)) is None or last[0] != against:
            last = against, await super()._checked(self._source.program.runnable, orders)
            _checks[self._source] = last
        return last[1]

    async def _answer(
        self, program: Running, call: HostCall, origin: Origin, source: programs.Source | None
    ) -> Any:
        program.earlier = []  # there is no model to ask about a repeat, so `made` settles it
        if call.is_system or not (
            helper := HELPERS.get(self.functions.built_ins.get(call.name, ""))
        ):
            return await super()._answer(program, call, origin, source)
        program.free_calls -= 1
        try:
            return helper(*to_json(call.args), **to_json(call.kwargs))
        except (MissingPart, NotComparable, Unreadable, TypeError, ValueError) as problem:
            status = Status.INFEASIBLE if isinstance(problem, Unmet) else Status.STUCK
            self._halt(self._stopped(status, origin.line, str(problem)))

    def _finish(self, program: Running, answer: Any) -> NoReturn:
        program.answer = to_json(answer)
        if isinstance(answer, str):
            stop_if_infeasible(answer)
        raise Ended("finished")

    async def _call(
        self, program: Running, tool: Tool, args: JsonObject, origin: Origin
    ) -> ToolResult:
        async def make(step: Step) -> ToolResult:
            try:
                filled = step.arguments()
            except MissingPart as problem:
                return failure(str(problem), ErrorKind.BAD_ARGUMENTS, effect="none")
            return step.judged(await self._make(program, step, filled, origin))

        step = Step.of(tool, args, origin.line, self._source, self._inputs, self._page)
        place = tool.name, origin.line
        step = replace(step, args=step.args | self._mended.get(place, {}))
        result = await make(step)
        if step.has_failed(result) and self.mends_left and may_mend(step, result):
            self.mends_left -= 1
            ctx = self._outer.derive(briefing=replace(self._briefing(), small=self.small))
            changes, result = await mending.mend(ctx, self._task, step, result, make)
            self._mended[place] = self._mended.get(place, {}) | changes
        if step.has_failed(result):
            self._note_failure(step, result)
        else:
            self._has_written |= not tool.read_only
        self._page, self._last = step.marks.get("_leads_to") or self._page, result
        # An approver's edit is meant for this call, and the routine goes on.
        return replace(result, facts={k: v for k, v in result.facts.items() if k != "edited"})

    async def _make(
        self, program: Running, step: Step, args: JsonObject, origin: Origin
    ) -> ToolResult:
        tool = step.tool
        if self._made and not tool.read_only:
            if not self._made[0].is_call(tool, args):
                problem = f"it has made {self._made[0]}, and would now do something else."
                self._halt(self._stopped(Status.ERROR, step.line, problem))
            return self._made.pop(0).result
        result = await super()._call(program, tool, args, replace(origin, picks=False))
        acted, sent = result.effect != "none", bool(result.facts.get("sent"))
        if tool.situated:
            acted = is_change(self._source.program, tool.name, step.line, acted=acted, sent=sent)
        self._has_committed |= acted
        return result

    def _note_failure(self, step: Step, result: ToolResult) -> None:
        """The program may handle a failure, unless what happened is in doubt."""
        status, said = status_after(step, result), shorten(what_happened(result), 1000)
        if result.error_kind == ErrorKind.LOST:
            self.may_start_over = not self._has_committed
            self._halt(self._stopped(status, step.line, _LOST))
        if status == Status.ERROR:
            self._outer.note(SignedOut())
            self._halt(
                Stop(status, f"{_SIGNED_OUT}. {self._stopped(status, step.line, said).reason}")
            )
        try:
            call = brief_call(step.tool.name, step.arguments())
        except MissingPart:
            call = step.tool.name
        stop = self._stopped(status, step.line, f"{call}: {said}")
        in_doubt = result.effect == "unknown" or result.error_kind == FELL_SHORT
        if in_doubt or result.outcome == "empty":
            self._halt(stop)
        self._failure = stop
        self._refusal = self._refusal if step.tool.read_only else stop

    def _stopped(self, status: Status, line: int | None, problem: str) -> Stop:
        return Stop(status, f"Stopped at line {self._source.line(line)}: {problem}")

    def _halt(self, stop: Stop) -> NoReturn:
        self._stop = stop
        raise Ended("raised", stop.reason)
