"""Any text environment with `reset` and `step`, as a toolset."""

import threading
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from planloop.core.results import ToolResult, failure
from planloop.core.tools import make_tool
from planloop.core.toolset import Toolset
from planloop.util.threads import in_thread
from planloop.util.values import as_text, to_json

#: Engines such as TextWorld's load a game through a parser that all of them share.
loading = threading.Lock()


class TextEnv(Toolset):
    """A game or a simulated site that takes commands as text, through one tool, `act`.

    It speaks the conventions of Gym, Gymnasium and TextWorld, and ALFWorld's batches of one. In a
    check, `run.environment(TextEnv)` has `won`, `done` and `reward` (the latest).

    Args:
        make: Returns a new environment for each run. Its `close`, if it has one, is called after.
        commands: Tells the model what it can type.
        prefix: Put before the name of its tool.
    """

    tool_names = ("act",)
    resumable = False

    def __init__(self, make: Callable[[], Any], *, commands: str = "", prefix: str = "") -> None:
        super().__init__(prefix=prefix)
        if not callable(make):
            raise TypeError(f"TextEnv takes a function that makes the environment, not {make!r}.")
        self._make, self._commands = make, commands

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator["Game"]:
        game = Game(self._commands)
        try:
            await in_thread(game.start, self._make)
            yield game
        finally:
            await in_thread(game.close)


class Game:
    def __init__(self, commands: str) -> None:
        # "go north" in a later program is another move, not a write made again.
        self.tools = [replace(make_tool(self.act), returns={"type": "string"}, situated=True)]
        self.done = self.won = False
        self.reward = 0.0
        self._commands, self._opening = commands, ""
        self._engine: Any = None
        self._batched = False

    def start(self, make: Callable[[], Any]) -> None:
        with loading:
            self._engine = make()
            first = self._engine.reset()
        seen = first[0] if isinstance(first, tuple) and len(first) == 2 else first
        self._batched = isinstance(seen, list | tuple)
        self._opening = _text_of(self._own(seen))

    def observe(self, task: str) -> str:
        return "\n\n".join(filter(None, [self._opening, self._commands]))

    def act(self, command: str) -> ToolResult:
        """Type one command, and see what happens."""
        if self.done:
            return failure("The episode is over, so no more commands are taken.")
        typed = " ".join(command.split())  # a line break would be a second move
        seen, reward, *rest = self._engine.step([typed] if self._batched else typed)
        seen, self.reward = self._own(seen), float(self._own(reward) or 0)
        endings, info = (rest[:-1], rest[-1]) if len(rest) > 1 else (rest, seen)
        self.done = any(self._own(ending) for ending in endings)
        won = self._own(info.get("won")) if isinstance(info, Mapping) else None
        self.won = self.done and self.reward >= 1 if won is None else bool(won)
        text = _text_of(seen) + "\n[The episode is over.]" * self.done
        return ToolResult(text, facts={"reward": self.reward, "done": self.done})

    def close(self) -> None:
        if hasattr(self._engine, "close"):
            self._engine.close()

    def _own(self, value: Any) -> Any:
        return value[0] if self._batched and value is not None else value


def _text_of(seen: Any) -> str:
    """TextWorld's own states hold much more than the player is shown."""
    text = seen["feedback"] if isinstance(seen, Mapping) and "feedback" in seen else seen
    return as_text(to_json(text)).strip()
