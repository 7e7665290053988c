"""One agent's work on one task, whether it is a whole run or a sub-agent's part of one."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from planloop.agent.setup import Equipment, Setup
from planloop.agent.turns import describe_turns
from planloop.core.budget import Meter
from planloop.core.context import Briefing, RunContext, Session
from planloop.core.events import Opened, Stopped
from planloop.core.messages import Message
from planloop.core.model import Complete, ModelError
from planloop.core.output import Output
from planloop.core.recorder import Recorder
from planloop.core.status import Status, Stop, unwrapping_stops
from planloop.core.values import JsonObject
from planloop.core.window import Window
from planloop.strategies.answers import conform


@dataclass(kw_only=True)
class Work:
    setup: Setup
    task: str
    recorder: Recorder
    #: Where toolsets may keep this work's files.
    folder: Path
    output: Output | None = None
    earlier: Sequence[JsonObject] = ()
    #: The context of the tool that started it, if it is a sub-agent's.
    parent: RunContext | None = None
    equipment: Equipment = field(default_factory=Equipment)
    meter: Meter | None = None

    async def do(self, stack: AsyncExitStack) -> Any:
        """Return the answer or raise Stop. The environments stay open until `stack` closes."""
        setup = self.setup
        try:
            complete = await stack.enter_async_context(setup.model.connect(self.recorder.warn))
        except ModelError as error:
            raise Stop(Status.ERROR, str(error)) from error
        # The clock starts here: a model's first download is not the run's time.
        self.meter = meter = Meter(setup.budget, self.parent.session.meter if self.parent else None)
        timer = asyncio.timeout(setup.budget.seconds)
        try:
            async with timer:
                await self.equipment.open(setup, stack, self.folder)
                self._pass_on_warnings()
                ctx = await self._context(meter, complete)
                with unwrapping_stops():
                    answer = await setup.strategy(ctx, self.task)
                return await conform(ctx, self.task, answer) if setup.custom else answer
        except TimeoutError:
            if not timer.expired():
                raise
            stop = meter.out_of_time()
            self.recorder.add(Stopped(status=stop.status, reason=stop.reason), self._path)
            raise stop from None
        finally:
            self._pass_on_warnings()

    @property
    def _path(self) -> str:
        return self.parent.path if self.parent else ""

    def _pass_on_warnings(self) -> None:
        for text in self.equipment.warnings():
            self.recorder.warn(text)

    async def _context(self, meter: Meter, complete: Complete) -> RunContext:
        setup, tools = self.setup, self.equipment.tools
        window = Window(setup.reading_window, frozenset(tools))
        seen = await self.equipment.observations(self.task, window, self._path)
        opening = Message(
            "user",
            "\n\n".join(result.text for result in seen),
            images=tuple(image for result in seen for image in result.images),
        )
        opened = Opened(
            tools=[tool.record for tool in tools.values()],
            observation=self.recorder.message(opening) if seen else None,
        )
        self.recorder.add(opened, self._path)
        lasting = [result.text for result in seen if not result.facts.get("snapshot")]
        briefing = Briefing(
            instructions=setup.instructions,
            background="\n\n".join(filter(None, [describe_turns(self.earlier), *lasting])),
            snapshot="\n\n".join(result.text for result in seen if result.facts.get("snapshot")),
            prompts=setup.prompts,
            examples=setup.examples or self.equipment.examples,
            images=opening.images,
            output=self.output,
            protocol=setup.protocol,
            small=setup.model.traits.small,
            plan_tokens=setup.budget.plan_tokens or setup.model.traits.plan_tokens,
        )
        session = Session(
            recorder=self.recorder,
            meter=meter,
            model=setup.model,
            complete=complete,
            window=window,
            folder=self.folder,
        )
        return RunContext(session, briefing, tools, self.parent)
