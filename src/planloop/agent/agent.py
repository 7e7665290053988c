"""`Agent`, the entry point. A run goes on through `spec`, `runner` and `work`, in that order."""

import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from planloop.agent.options import ResumeOptions, RunOptions, job_for, resumption_for, typed
from planloop.agent.replay import replay
from planloop.agent.resume import Resumption, RunName, loaded, resume, stored_run
from planloop.agent.runner import checked_metadata, perform
from planloop.agent.setup import Instructions, Setup, SetupError, ToolLike
from planloop.agent.spec import RunSpec
from planloop.agent.work import Work
from planloop.core.approval import Approver
from planloop.core.budget import Budget, OverBudget
from planloop.core.event import Event
from planloop.core.results import ErrorKind, failure
from planloop.core.run import Run
from planloop.core.status import Halt, Status, Stop, describe
from planloop.core.tools import AGENT_MARK, check_name, tool
from planloop.core.window import DEFAULT_READING_WINDOW
from planloop.models import ModelLike
from planloop.runtime.context import RunContext
from planloop.runtime.recorder import Listener
from planloop.strategies import Strategy
from planloop.trace.store import Query, RunNotFound, Traces
from planloop.trace.stores import StoreLike, optional_store
from planloop.util.redaction import log_traceback, mask_credentials
from planloop.util.threads import in_thread, run_sync


def delegate_to(setup: Setup) -> Callable[[RunContext, str], Awaitable[Any]]:
    async def delegate(ctx: RunContext, task: str) -> Any:
        """Hand a task to another agent, and get its answer.

        Args:
            task: The whole task: the agent sees nothing else.
        """
        session = ctx.session
        folder = session.folder / f"agent-{ctx.path.replace('/', '-')}"
        own = await setup.for_deps(ctx.deps)
        work = Work(setup=own, task=task, shared=session.shared, folder=folder, parent=ctx)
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
        instructions: Added to the system prompt: text, or a function of the run's `deps`.
        budget: Limits on each run.
        approve: A function, sync or async, that sees each writing call first. It returns True to
            allow it, an `Approve` with other arguments, False or a reason to refuse it, or "pause"
            to leave it for `resume`.
        store: Where traces are kept: a folder, a `postgresql://` address or a `Store`. By default,
            in memory only.
        reading_window: How many characters of one result the model sees at a time.
        examples: Worked examples, each with a `task`, its `steps` and its `answer`.
        prompts: Replacements for the built-in prompts, by name.
        fallback: A model, or a list of them, to take over when `model` is down.
        ask_model: A cheaper model for a program's `ask` and a plan's `extract`.
    """

    def __init__(
        self,
        model: ModelLike,
        *,
        tools: Iterable[ToolLike] = (),
        strategy: str | Strategy = "auto",
        protocol: str | None = None,
        instructions: Instructions | None = None,
        budget: Budget | None = None,
        approve: Approver | None = None,
        store: StoreLike | None = None,
        reading_window: int = DEFAULT_READING_WINDOW,
        examples: Iterable[Mapping[str, Any]] = (),
        prompts: Mapping[str, str] | None = None,
        fallback: ModelLike | Sequence[ModelLike] | None = None,
        ask_model: ModelLike | None = None,
    ) -> None:
        self._setup = RunSpec(
            model=model,
            fallback=fallback,
            ask_model=ask_model,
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
        self._store = optional_store(store)

    def run(self, task: str, **options: Unpack[RunOptions]) -> Run:
        """Do a task, and wait for it. This also works inside a running event loop."""
        return run_sync(perform(self._setup, self._store, job_for(task, options)))

    async def arun(self, task: str, **options: Unpack[RunOptions]) -> Run:
        """Like `run`, on the caller's event loop."""
        return await perform(self._setup, self._store, job_for(task, options))

    def stream(self, task: str, **options: Unpack[RunOptions]) -> AsyncGenerator[Event, None]:
        """Like `arun`, but yield each event as it happens. Closing the stream cancels the run.

        The last event has the type `run_end`, and its `run` is the finished `Run`.
        """
        from planloop.agent.streaming import stream

        job = replace(job_for(task, options), streams=True)
        start = partial(perform, self._setup, self._store, job)
        return stream(self._setup, start, is_typed=bool(job.output))

    def resume(self, run_id: RunName, **options: Unpack[ResumeOptions]) -> Run:
        """Go on with a stored run. No recorded call is made again.

        A run that is over is returned as it ended. One that is still going raises `RunInUse`.

        Args:
            run_id: An id in this agent's store, a trace file, or a `Run`.
        """
        return run_sync(self.aresume(run_id, **options))

    async def aresume(self, run_id: RunName, **options: Unpack[ResumeOptions]) -> Run:
        """Like `resume`, on the caller's event loop."""
        return await self._resume(run_id, resumption_for(run_id, options))

    def stream_resume(
        self, run_id: RunName, **options: Unpack[ResumeOptions]
    ) -> AsyncGenerator[Event, None]:
        """Like `aresume`, but yield each new event as `stream` does."""
        from planloop.agent.streaming import stream

        said = replace(resumption_for(run_id, options), streams=True)
        return stream(self._setup, partial(self._resume, run_id, said), is_typed=bool(said.output))

    async def _resume(
        self, run_id: RunName, said: Resumption, listener: Listener | None = None
    ) -> Run:
        stored = await in_thread(stored_run, run_id, self._store)
        return await resume(self._setup, stored, said, listener)

    def load(self, run_id: str, *, output: Any = None) -> Run:
        """A run in this agent's store, as it stands. Raises `RunNotFound`.

        Args:
            run_id: Its whole id.
            output: The answer's type. Without it, a typed answer is JSON data.
        """
        store = self._require_store(run_id)
        return loaded(store.events(run_id), store, typed(output))

    async def aload(self, run_id: str, *, output: Any = None) -> Run:
        """Like `load`, without blocking the caller's event loop."""
        return await in_thread(self.load, run_id, output=output)

    def runs(
        self,
        *,
        status: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        conversation: str | None = None,
        limit: int | None = None,
    ) -> list[Run]:
        """The stored runs that match all that is given, newest first.

        Args:
            status: Such as `paused`, for those that wait for a person.
            metadata: Values that a run's own must include.
            conversation: A run's `conversation`.
        """
        store, found = self._require_store(conversation or ""), []
        if status is not None and status not in list(Status):
            raise SetupError(f"There is no status {status!r}. They are: {', '.join(Status)}.")
        query = Query(status and str(status), checked_metadata(metadata or {}), conversation)
        for summary in store.summaries(logging.getLogger("planloop").warning, query)[:limit]:
            with suppress(RunNotFound):  # it has just been deleted
                found.append(self.load(summary.start.id))
        return [run for run in found if status in (None, run.status)]

    async def aruns(
        self,
        *,
        status: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        conversation: str | None = None,
        limit: int | None = None,
    ) -> list[Run]:
        """Like `runs`, without blocking the caller's event loop."""
        return await in_thread(
            self.runs, status=status, metadata=metadata, conversation=conversation, limit=limit
        )

    def delete(self, run_id: str) -> list[str]:
        """Delete every turn of a run's conversation, and return their ids.

        If one of them is still going, it raises `RunInUse` and deletes none.
        """
        from planloop.trace.deletion import delete_conversation

        return delete_conversation(self._require_store(run_id), run_id)

    async def adelete(self, run_id: str) -> list[str]:
        """Like `delete`, without blocking the caller's event loop."""
        return await in_thread(self.delete, run_id)

    def _require_store(self, run_id: str) -> Traces:
        if not isinstance(run_id, str):
            raise TypeError(f"A run's id is text, not a {type(run_id).__name__}.")
        if self._store is None:
            raise SetupError("This agent has no store= in which to look for runs.")
        return self._store

    def replay(self, run_id: RunName, *, output: Any = None, deps: Any = None) -> Run:
        """Run the strategy again over a recording, with no model, key, toolset or tool.

        If anything has changed, the status is `error` and the reason shows the first difference.

        Args:
            run_id: An id in this agent's store, a trace file, or a `Run`.
            output: The answer's type, if the run had one.
            deps: For instructions that are a function. Without them, the recorded text is used.
        """
        return run_sync(self.areplay(run_id, output=output, deps=deps))

    async def areplay(self, run_id: RunName, *, output: Any = None, deps: Any = None) -> Run:
        """Like `replay`, on the caller's event loop."""
        if isinstance(run_id, Run):
            events = run_id.trace
        else:
            events = await in_thread(lambda: stored_run(run_id, self._store).events())
        return (await replay(self._setup, events, typed(output), deps)).run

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
