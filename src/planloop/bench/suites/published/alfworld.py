"""ALFWorld (Shridhar et al., 2021), from a folder of its game files."""

import importlib.util
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from planloop.bench.suites.environment import Kit, Stage, Trial
from planloop.bench.suites.tasks import Suite, Task
from planloop.bench.suites.text_env import TextEnv, loading
from planloop.util.values import Json

#: The ReAct paper's name for each kind of task, by how its games' folders start.
KINDS = {
    "pick_and_place_simple": "pick",
    "pick_clean_then_place_in_recep": "clean",
    "pick_heat_then_place_in_recep": "heat",
    "pick_cool_then_place_in_recep": "cool",
    "look_at_obj_in_light": "look",
    "pick_two_obj_and_place": "pick2",
}
_GAME = "game.tw-pddl"
_COMMANDS = """\
Commands: go to Y; open Y; take X from Y; {put}; clean X with sinkbasin 1; heat X with \
microwave 1; cool X with fridge 1; use desklamp 1; inventory. Name each thing with its number.
Going to a place lists what is there ("you see a mug 1, and a pen 2"), or says that it is closed. \
You hold one thing at a time, and act only where you are. A command that cannot be done gives \
"Nothing happens." To look at a thing under a lamp, hold it and use the lamp."""


class _Game:
    def __init__(self, file: Path) -> None:
        import textworld
        from alfworld.agents.environment.alfred_tw_env import AlfredDemangler

        wrappers = [AlfredDemangler(shuffle=False)]
        self._engine = textworld.start(str(file), textworld.EnvInfos(won=True), wrappers=wrappers)
        self.close = self._engine.close

    def reset(self) -> str:
        return str(self._engine.reset().feedback).rpartition("=-")[2]

    def step(self, command: str) -> tuple[str, float, bool, dict[str, bool]]:
        with loading:  # its answers go through the shared parser too
            state, score, done = self._engine.step(command)
        return state.feedback, score or 0, done, {"won": state.won}


@dataclass(frozen=True, kw_only=True)
class Household(Task):
    file: Path

    _graded_by = "winning the game"

    @property
    def _details(self) -> Json:
        return self.file.parent.name

    @asynccontextmanager
    async def _stage(self, trial: Trial) -> AsyncIterator[Stage]:
        file = trial.commons.locate(self.file)
        # Later releases of the games have another wording.
        put = "move X to Y" if "move {o} to {r}" in file.read_text("utf-8") else "put X in/on Y"
        game = TextEnv(partial(_Game, file), commands=_COMMANDS.format(put=put))
        yield Stage(text=self.task, tools=[game], checks=[lambda run: run.environment(game).won])


def suite(folder: Path) -> Suite:
    if not all(map(importlib.util.find_spec, ("alfworld", "textworld", "fast_downward"))):
        raise ImportError('ALFWorld needs an extra: pip install ".[alfworld]"')
    tasks, counts = [], dict.fromkeys(KINDS.values(), 0)
    for file in sorted(folder.resolve().rglob(_GAME)):
        if not (kind := KINDS.get(file.parent.parent.name.partition("-")[0])):
            raise ValueError(f"{file} is not in a folder that names one of ALFWorld's six kinds.")
        counts[kind] += 1
        task = Household(
            id=f"{kind}-{counts[kind]}",
            task="Win the game, by doing the task that its opening text gives.",
            template=kind,
            site=kind,
            file=file,
            _kit=Kit(send=(file,)),
        )
        tasks.append(task)
    if not tasks:
        raise ValueError(f"There is no {_GAME} in or below {folder}.")
    return Suite(tasks, name="alfworld")
