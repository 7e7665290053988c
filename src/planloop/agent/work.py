"""One agent's work on one task, whether it is a whole run or a sub-agent's part of one."""

from collections.abc import Sequence
from contextlib import AsyncExitStack, nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from planloop.agent.equipment import Equipment
from planloop.agent.restart import from_the_record
from planloop.agent.setup import Setup
from planloop.core.briefing import Briefing, Output
from planloop.core.budget import Budget, Meter, OverBudget
from planloop.core.event import Event
from planloop.core.messages import Attachment, Message
from planloop.core.model import Complete, ModelError, Reply, Request
from planloop.core.results import ToolResult
from planloop.core.run import Check, Watchful
from planloop.core.status import Halt, Status, Stop, unwrapping_stops
from planloop.core.tools import MANY_TOOLS, Tool, make_tool, tool
from planloop.core.window import Window
from planloop.runtime.context import RunContext
from planloop.runtime.recorder import Recorder
from planloop.runtime.scope import Scope, current_scope
from planloop.runtime.session import LostEnvironments, Session, Shared
from planloop.strategies.examples import read_examples
from planloop.strategies.replies import conform
from planloop.trace.conversation import Conversation, reference_to
from planloop.trace.events import Opened, RunStarted, Stopped
from planloop.util.values import to_json


def earlier_turns(manifest: RunStarted) -> str:
    """What its prompts have for them. The first release copied them into the manifest."""
    lines = [reference_to(manifest.after)] if manifest.after else []
    for turn in manifest.earlier:
        lines += [f"Earlier task: {turn['task']}", *turn["steps"], f"Its answer: {turn['answer']}"]
    return "\n".join(lines)


def _searching_tool(conversation: Conversation | None) -> Tool:
    @tool(read_only=True)
    def search_conversation(words: str) -> list[str]:
        """The earlier turns of this conversation that hold all of these words, oldest first."""
        return conversation.search(words) if conversation else []

    return make_tool(search_conversation)


_UNLIMITED = Budget(llm_calls=None, tool_calls=None)


@dataclass(kw_only=True)
class Work:
    setup: Setup
    task: str
    shared: Shared
    #: Where toolsets may keep this work's files.
    folder: Path
    output: Output | None = None
    #: The run's own. A sub-agent has none.
    manifest: RunStarted | None = None
    #: A resume and a replay take them from the recording.
    attachments: Sequence[Attachment] = ()
    #: The context of the tool that started it, if it is a sub-agent's.
    parent: RunContext | None = None
    equipment: Equipment = field(default_factory=Equipment)
    check: Check | None = None
    meter: Meter | None = None
    #: Its model and toolsets are open, and its strategy has been started.
    began: bool = False

    @property
    def recorder(self) -> Recorder:
        return self.shared.recorder

    def learn_secrets(self) -> None:
        for model in self.setup.model.members:
            self.recorder.redactor.watch(model.secrets)

    async def do(self, stack: AsyncExitStack) -> Any:
        """Return the answer or raise Stop. The environments stay open until `stack` closes."""
        setup, playback, path = self.setup, self.shared.playback, self._path
        self.learn_secrets()
        if playback and not self.parent:
            self.attachments = playback.recording.attachments()
        opened = playback.opening_of(path) if playback else None
        if playback and not opened and (self.parent or not playback.goes_on):
            await playback.catch_up(current_scope.get() or Scope(self.recorder), path, None)
        if playback and opened and not playback.goes_on:
            playback.require_guards(opened, setup.tools)
            self.equipment.take_from(playback.recording, opened, setup.tools)
            self.meter = Meter(_UNLIMITED)  # where a limit was met is in the recording
            return await self._follow(await self._context(self.meter, _no_model, opened))

        busy = playback.order.busy if playback else nullcontext
        try:
            with busy():
                complete: Complete = _no_model
                if not self.shared.replies:
                    connection = setup.model.connect(self.recorder.warn)
                    complete = await stack.enter_async_context(connection)
        except ModelError as error:
            stop = Stop(Status.ERROR, str(error))
            if opened:  # a sub-agent's half-done work is worth more than an error for its caller
                self.shared.halt_flag.set(Halt(stop.status, stop.reason))
            raise stop from error
        # The clock starts here: a model's first download is not the run's time.
        outer = self.parent.session.meter if self.parent else None
        spent = playback.recording.spent(path) if playback else None
        self.meter = meter = Meter(setup.budget, outer, spent)
        try:
            async with meter.timer:
                with busy():
                    await self.equipment.open(setup, stack, self.folder, self._note, opened)
                    if isinstance(self.check, Watchful):
                        await self.check.watch(self.equipment.environments)
                    self._pass_on_warnings()
                    ctx = await self._context(meter, complete, opened)
                return await self._follow(ctx)
        except TimeoutError:
            if not meter.timer.expired():
                raise
            late = meter.out_of_time()
            self.recorder.add(
                Stopped(status=late.status, reason=late.reason, limit=late.limit), path
            )
            if playback:
                playback.pass_over(path)
            raise late from None
        finally:
            self._pass_on_warnings()
            await self._suspend_if_paused()

    async def _suspend_if_paused(self) -> None:
        halt = self.shared.halt_flag.halt
        if self.began and halt and halt.status == Status.PAUSED and self.recorder.is_stored:
            await self.equipment.suspend()

    async def _follow(self, ctx: RunContext) -> Any:
        """Run the strategy. Whatever it catches, a halt stands and so does a missing call."""
        self.began, playback = True, self.shared.playback
        try:
            own = await from_the_record(ctx, playback) if playback else ctx
            with unwrapping_stops():
                answer = await self.setup.strategy(own, self.task)
            if self.setup.custom:
                answer = await conform(own, self.task, answer)
            if playback and self.recorder.held is not None:
                playback.require_settled(self._path)
        except (Halt, OverBudget):
            self.shared.halt_flag.check()
            raise
        except Stop:
            self._require_complete()
            raise
        self._require_complete()
        return answer

    def _require_complete(self) -> None:
        self.shared.halt_flag.check()
        if playback := self.shared.playback:
            playback.require_used(self._path)

    @property
    def _path(self) -> str:
        return self.parent.path if self.parent else ""

    def _note(self, event: Event) -> None:
        self.recorder.note(event, self._path)

    def _pass_on_warnings(self) -> None:
        for text in self.equipment.warnings():
            self.recorder.warn(text)

    async def _context(self, meter: Meter, complete: Complete, opened: Opened | None) -> RunContext:
        setup, tools = self.setup, self.equipment.tools
        whole = self._recall(opened) if opened else await self.equipment.observations(self.task)
        attached: Sequence[Attachment] = ()
        if self.attachments:
            from planloop.agent.attachments import fitted, reading_tool

            attached = fitted(self.attachments, setup.model.context_tokens)
            # A small model answers better from the prompt, if all of the text is there.
            if not setup.model.traits.small or attached != list(self.attachments):
                reader = reading_tool(self.attachments, tools)
                tools = {**tools, reader.name: reader}
        if self.manifest and self.manifest.searches_turns:
            search = _searching_tool(self.shared.conversation)
            tools = {**tools, search.name: tools.get(search.name, search)}
        index = None
        # A plan is written before anything can be looked up, and a user's strategy has its own way.
        if len(tools) > MANY_TOOLS and setup.strategy_name in ("auto", "react", "act"):
            from planloop.agent.catalogue import with_index

            tools, index = with_index(tools, self.task)
        window = Window(setup.reading_window, frozenset(tools))
        seen = [window.cut(result, f"{self._path}o{n}") for n, result in whole.items()]
        opening = Message(
            "user",
            "\n\n".join(result.text for result in seen),
            images=tuple(image for result in seen for image in result.images),
        )
        if not opened:
            self._record_opening(opening, whole)
        lasting = [result.text for result in seen if not result.facts.get("snapshot")]
        earlier = earlier_turns(self.manifest) if self.manifest else ""
        briefing = Briefing(
            instructions=str(setup.instructions),
            background="\n\n".join(filter(None, [index.text if index else "", earlier, *lasting])),
            tool_index=index,
            snapshot="\n\n".join(result.text for result in seen if result.facts.get("snapshot")),
            prompts=setup.prompts,
            examples=setup.examples
            or (read_examples(opened.examples) if opened else self.equipment.examples),
            images=opening.images,
            attachments=attached,
            observations=seen,
            output=self.output,
            protocol=setup.protocol,
            small=setup.model.traits.small,
            plan_tokens=setup.budget.plan_tokens or setup.model.traits.plan_tokens,
        )
        approvers = list(self.parent.session.approvers) if self.parent else []
        if setup.approve is not None and setup.approve not in approvers:
            approvers.append(setup.approve)
        session = Session(
            shared=self.shared,
            meter=meter,
            model=setup.model,
            complete=complete,
            window=window,
            folder=self.folder,
            approvers=approvers,
            adopt=self.equipment.adopt,
            lost_environments=self.equipment.lost_environments(self.task)
            if opened
            else LostEnvironments(),
        )
        return RunContext(session, briefing, tools, self.parent)

    def _record_opening(self, opening: Message, whole: dict[int, ToolResult]) -> None:
        store = self.recorder.message
        opened = Opened(
            tools=[one.record for one in self.equipment.tools.values()],
            observation=store(opening) if whole else None,
            toolsets=self.equipment.record,
            observations=[
                {
                    "toolset": index,
                    "message": store(Message("user", result.text, images=result.images)),
                    "facts": result.facts,
                }
                for index, result in whole.items()
            ],
            examples=[to_json(asdict(example)) for example in self.equipment.examples],
            need_approval=[t.name for t in self.equipment.tools.values() if t.needs_approval],
            has_approver=self.setup.approve is not None,
        )
        self.recorder.add(opened, self._path)

    def _recall(self, opened: Opened) -> dict[int, ToolResult]:
        """The opening observations as they were. The recorded prompts hold those, not today's."""
        playback = self.shared.playback
        assert playback is not None
        names = [type(toolset).__name__ for toolset in self.setup.toolsets]
        if not self.setup.toolsets_unknown and not playback.goes_on:
            playback.require_toolsets(opened, names)
        found = {}
        for seen in opened.observations:
            message = playback.recording.message(seen["message"])
            found[seen["toolset"]] = ToolResult(
                text=message.content, images=message.images, facts=seen["facts"]
            )
        return found


async def _no_model(request: Request) -> Reply:
    raise ModelError("A replay asks no model.")
