"""Games that TextWorld generates: each task is a kind and a size, and each seed another game."""

import importlib.util
import re
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from planloop.bench.suites.environment import Stage, Trial
from planloop.bench.suites.tasks import Suite, Task
from planloop.bench.suites.text_env import TextEnv, loading
from planloop.util.files import cache_folder
from planloop.util.threads import in_thread

_COMMANDS = (
    "Commands: look; inventory; go north; examine X; open X; close X; take X; take X from Y; "
    "put X on Y; insert X into Y; unlock X with Y; lock X with Y; drop X; eat X."
)
_GAMES: dict[str, tuple[str, list[dict[str, Any]]]] = {
    "coin": ("tw-coin_collector", [{"level": level} for level in (2, 3, 4, 5, 102, 103, 104, 105)]),
    "treasure": (
        "tw-treasure_hunter",
        [{"level": level} for level in (1, 3, 5, 7, 11, 13, 15, 17)],
    ),
    "house": (
        "tw-simple",
        [{"goal": goal, "rewards": "sparse", "test": False} for goal in ["detailed", "brief"] * 2],
    ),
}
#: The engine's title, which is drawn in dollar signs, and its status line.
_DECORATION = re.compile(r"^[ \\|/_$>]+$|^>.*\Z", re.MULTILINE)


class _Plain:
    def __init__(self, file: Path) -> None:
        import textworld

        self._engine = textworld.start(str(file), textworld.EnvInfos(won=True))
        self.close = self._engine.close

    def reset(self) -> str:
        return _tidy(self._engine.reset().feedback)

    def step(self, command: str) -> tuple[str, float, bool, dict[str, bool]]:
        # The interpreter's own commands write files, or would undo a lost game.
        if re.search(r"\b(save|restore|restart|undo|quit|q|(tran)?script|tw-\S+)\b", command, re.I):
            return "That is not a move in this game.", 0, False, {"won": False}
        state, score, done = self._engine.step(command[:150])
        return _tidy(state.feedback), score or 0, done, {"won": state.won}


def _tidy(text: str) -> str:
    return re.sub(r"\n\s*\n", "\n", _DECORATION.sub("", text)).strip()


@dataclass(frozen=True, kw_only=True)
class Quest(Task):
    challenge: str
    settings: Mapping[str, Any]

    _graded_by = "winning the game"

    @asynccontextmanager
    async def _stage(self, trial: Trial) -> AsyncIterator[Stage]:
        file = await in_thread(self.game_file, trial.seed)
        game = TextEnv(partial(_Plain, file), commands=_COMMANDS)
        yield Stage(text=self.task, tools=[game], checks=[lambda run: run.environment(game).won])

    def game_file(self, seed: int) -> Path:
        """Compiling takes seconds, so each game is made once, for all arms."""
        import textworld
        from textworld.challenges import CHALLENGES

        cache = cache_folder() / "suites" / f"textworld-{textworld.__version__}"
        folder = cache / f"{self.id}-{seed}"
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                with loading, tempfile.TemporaryDirectory(dir=cache) as scratch:
                    options = textworld.GameOptions()
                    options.seeds, options.path = seed, str(Path(scratch, "game", "game.z8"))
                    textworld.g_rng.set_seed(seed)
                    game = CHALLENGES[self.challenge][1](dict(self.settings), options)
                    textworld.generator.compile_game(game, options)
                    Path(scratch, "game").rename(folder)
        return folder / "game.z8"


def suite() -> Suite:
    if not importlib.util.find_spec("textworld"):
        raise ImportError('The textworld suite needs an extra: pip install ".[textworld]"')
    tasks = (
        Quest(
            id=f"{kind}-{number}",
            task="Win the game, by doing what its opening text asks.",
            template=kind,
            challenge=challenge,
            settings=settings,
        )
        for kind, (challenge, variants) in _GAMES.items()
        for number, settings in enumerate(variants, 1)
    )
    return Suite(tasks, name="textworld")
