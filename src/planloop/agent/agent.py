"""`Agent`, the entry point. A run goes on through `spec`, `runner` and `work`, in that order."""

import asyncio
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from planloop.agent.replay import replay
from planloop.agent.resume import Resumption, RunName, as_setup_error, resume, trace_of
from planloop.agent.runner import Job, perform
from planloop.agent.setup import Setup, ToolLike
from planloop.agent.spec import RunSpec
from planloop.agent.work import Work
from planloop.core.approval import Approver, Unknown
from planloop.core.briefing import Output
from planloop.core.budget import Budget, OverBudget
from planloop.core.event import Event
from planloop.core.results import ErrorKind, failure
from planloop.core.run import Check, Run
from planloop.core.status import Halt, Status, Stop, describe
from planloop.core.tools import AGENT_MARK, check_name, tool
from planloop.core.window import DEFAULT_READING_WINDOW
from planloop.models import ModelLike
from planloop.runtime.context import RunContext
from planloop.strategies import Strategy
from planloop.trace.store import FolderStore, read_trace
from planloop.util.redaction import log_traceback, mask_credentials
from planloop.util.threads import run_sync


def delegate_to(setup: Setup) -> Callable[[RunContext, str], Awaitable[Any]]:
    async def delegate(ctx: RunContext, task: str) -> Any:
        """Hand a task to another agent, and get its answer.

        Args:
            task: The whole task: the agent sees nothing else.
        """
        session = ctx.session
        folder = session.folder / f"agent-{ctx.path.replace('/', '-')}"
        work = Work(setup=setup, task=task, shared=session.shared, folder=folder, parent=ctx)
        try:
            async with AsyncExitStack() as stack:
                return await work.do(stack)
        except Stop as stop:
            if isinstance(stop, OverBudget):
                its_own = stop.meter is work.meter
            else:
                its_own = not isinstance(stop, Halt)
            if not its_own:
                raise
            return failure(f"The agent ended as {stop.status}. {stop.reason}", ErrorKind.AGENT)
        except Exception as error:
            if work.began:
                log_traceback("A sub-agent's strategy raised an exception.", error)
                return failure(mask_credentials(describe(error)), ErrorKind.AGENT)
            if not (playback := session.shared.playback):
                raise
            if not playback.opening_of(ctx.path):
                raise
            # Its half-done work is worth more than an error for its caller.
            reason = f"A toolset could not be opened: {describe(error)}"
            session.shared.halt_flag.set(Halt(Status.ERROR, reason))

    setattr(delegate, AGENT_MARK, setup.require_ready)
    return delegate


class Agent:
    """A model, its tools and a strategy. It keeps no state, so it can serve many runs at once.

    A mistake in these arguments raises here, and a missing key before a run starts. Nothing that a
    model, a provider or a tool does raises from a run: see `Run.status`.

    Args:
        model: A string such as `local` or `chat:NAME@BASE_URL`, a `Model`, or a function from a
            list of messages to the reply's text.
        tools: Functions and toolsets.
        strategy: `auto`, `react`, `rewoo`, `plan-execute`, a baseline's name, a `ReAct`, or an
            async function of `(ctx, task)`.
        protocol: How ReAct steps are written: `native`, `text`, `json` or `xml`. By default, the
            one that suits the model.
        instructions: Added to the system prompt.
        budget: Limits on each run.
        approve: A function, sync or async, that sees each writing call first. It returns True to
            allow it, False or a reason to refuse it, or "pause" to leave it for `resume`.
        store: A folder for traces. By default they are kept in memory only.
        reading_window: How many characters of one result the model sees at a time.
        examples: Worked examples, each with a `task`, its `steps` and its `answer`.
        prompts: Replacements for the built-in prompts, by name.
    """

    def __init__(
        self,
        model: ModelLike,
        *,
        tools: Iterable[ToolLike] = (),
        strategy: str | Strategy = "auto",
        protocol: str | None = None,
        instructions: str | None = None,
        budget: Budget | None = None,
        approve: Approver | None = None,
        store: str | os.PathLike[str] | None = None,
        reading_window: int = DEFAULT_READING_WINDOW,
        examples: Iterable[Mapping[str, Any]] = (),
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        self._setup = RunSpec(
            model=model,
            tools=tools,
            strategy=strategy,
            protocol=protocol,
            instructions=instructions,
            budget=budget,
            reading_window=reading_window,
            examples=examples,
            prompts=prompts,
            approve=approve,
        ).build()
        self._store = None if store is None else FolderStore(Path(store))

    def run(
        self,
        task: str,
        *,
        check: Check | None = None,
        check_timeout: float = 0,
        output: Any = None,
        after: Run | None = None,
    ) -> Run:
        """Do a task, and wait for it. This also works inside a running event loop.

        Args:
            check: A function of the run that looks at what changed. It gives the verdict.
            check_timeout: Seconds for which to keep trying a check that has not passed.
            output: The answer's type: a pydantic model, or any type that pydantic can validate.
            after: An earlier run that this one follows up.
        """
        job = job_for(task, check, check_timeout, output, after)
        return run_sync(perform(self._setup, self._store, job))

    async def arun(
        self,
        task: str,
        *,
        check: Check | None = None,
        check_timeout: float = 0,
        output: Any = None,
        after: Run | None = None,
    ) -> Run:
        """Like `run`, on the caller's event loop."""
        job = job_for(task, check, check_timeout, output, after)
        return await perform(self._setup, self._store, job)

    def stream(
        self,
        task: str,
        *,
        check: Check | None = None,
        check_timeout: float = 0,
        output: Any = None,
        after: Run | None = None,
    ) -> AsyncGenerator[Event, None]:
        """Like `arun`, but yield each event as it happens. Closing the stream cancels the run.

        The last event has the type `run_end`, and its `run` is the finished `Run`.
        """
        return self._stream(
            replace(job_for(task, check, check_timeout, output, after), streams=True)
        )

    async def _stream(self, job: Job) -> AsyncGenerator[Event, None]:
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        running = asyncio.create_task(perform(self._setup, self._store, job, queue.put_nowait))
        running.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while event := await queue.get():
                yield event
            await running
        finally:
            running.cancel()
            await asyncio.wait([running])

    def resume(
        self,
        run_id: RunName,
        *,
        approve: bool | None = None,
        unknown: Unknown | None = None,
        check: Check | None = None,
        check_timeout: float = 0,
        output: Any = None,
        budget: Budget | None = None,
    ) -> Run:
        """Go on with a stored run. No recorded call is made again.

        A run that is over is returned as it ended. One that is still going raises ValueError.

        Args:
            run_id: An id in this agent's store, a trace file, or a `Run`.
            approve: The answer for the call that the run is paused on.
            unknown: `retry` or `skip` a write that was cut short. By default the run pauses.
            output: The answer's type, if the run had one.
            budget: New limits. What the run has already used counts against them.
        """
        return run_sync(
            self.aresume(
                run_id,
                approve=approve,
                unknown=unknown,
                check=check,
                check_timeout=check_timeout,
                output=output,
                budget=budget,
            )
        )

    async def aresume(
        self,
        run_id: RunName,
        *,
        approve: bool | None = None,
        unknown: Unknown | None = None,
        check: Check | None = None,
        check_timeout: float = 0,
        output: Any = None,
        budget: Budget | None = None,
    ) -> Run:
        """Like `resume`, on the caller's event loop."""
        said = Resumption(
            approve=approve,
            unknown=unknown,
            budget=budget,
            check=check,
            check_timeout=check_timeout,
            output=_typed(output),
        )
        return await resume(self._setup, trace_of(run_id, self._store), said)

    def replay(self, run_id: RunName, *, output: Any = None) -> Run:
        """Run the strategy again over a recording, with no model, key, toolset or tool.

        If anything has changed, the status is `error` and the reason shows the first difference.

        Args:
            run_id: An id in this agent's store, a trace file, or a `Run`.
            output: The answer's type, if the run had one.
        """
        return run_sync(self.areplay(run_id, output=output))

    async def areplay(self, run_id: RunName, *, output: Any = None) -> Run:
        """Like `replay`, on the caller's event loop."""
        if isinstance(run_id, Run):
            events = run_id.trace
        else:
            with as_setup_error():
                events = read_trace(trace_of(run_id, self._store))
        return (await replay(self._setup, events, _typed(output))).run

    def as_tool(
        self,
        *,
        name: str = "agent",
        description: str | None = None,
        read_only: bool | None = None,
    ) -> Callable[..., Awaitable[Any]]:
        """This agent as a tool that takes a task. It joins its caller's trace and budget.

        Args:
            read_only: By default, true if it has no toolset and all of its tools are read-only.
        """
        setup = self._setup
        if read_only is None:
            read_only = not setup.toolsets and all(own.read_only for own in setup.tools)
        return tool(
            delegate_to(setup), name=check_name(name), description=description, read_only=read_only
        )


def job_for(task: str, check: Check | None, timeout: float, output: Any, after: Run | None) -> Job:
    return Job(task=task, check=check, check_timeout=timeout, output=_typed(output), after=after)


def _typed(output: Any) -> Output | None:
    return None if output in (None, str) else Output(output)
