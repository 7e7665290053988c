"""An agent as another agent's tool."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any

from planloop.agent.setup import Setup
from planloop.agent.working import Work
from planloop.core.budget import OverBudget
from planloop.core.results import ErrorKind, failure
from planloop.core.status import Halt, Status, Stop, describe
from planloop.core.tools import AGENT_MARK
from planloop.runtime.context import RunContext
from planloop.util.redaction import log_traceback, mask_credentials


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
