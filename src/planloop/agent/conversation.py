"""Finds the turns that a run follows up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from planloop.agent.setup import Setup, SetupError
from planloop.core.event import Event
from planloop.core.run import Run
from planloop.trace.conversation import Conversation, room_for
from planloop.trace.events import RunStarted
from planloop.trace.store import RunNotFound, Traces
from planloop.util.threads import in_thread


@dataclass(frozen=True)
class Earlier:
    store: Traces | None
    #: The traces of turns that are in no store, or in another one.
    unstored: Mapping[str, Sequence[Event]] = field(default_factory=dict)

    @classmethod
    def up_to(cls, after: Run | str | None, store: Traces | None) -> "Earlier":
        if isinstance(after, str) and store is None:
            raise SetupError(f"This agent has no store= in which to look for the run {after:.80}.")
        if not isinstance(after, Run) or (store and after._store == str(store)):
            return cls(store, after._unstored if isinstance(after, Run) else {})
        return cls(store, {**after._unstored, after.id: after.trace})

    def events(self, run_id: str) -> Sequence[Event]:
        if run_id in self.unstored:
            return self.unstored[run_id]
        if self.store is None:
            raise RunNotFound(f"There is no run {run_id}.")
        return self.store.events(run_id)

    async def manifest(self, run_id: str) -> RunStarted:
        start = (await in_thread(self.events, run_id))[0]
        assert isinstance(start, RunStarted)
        return start

    async def conversation(self, after: str, setup: Setup) -> Conversation:
        room = room_for(setup.model.context_tokens)
        return await in_thread(Conversation, after, self.events, room, setup.reading_window)
