"""An environment that is given by names of files and addresses, as a suite's file gives it."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from planloop.agent.loader import Loader
from planloop.agent.setup import ToolLike, free_prefix, known_names, with_free_names
from planloop.bench.staging import Commons, Stage, Trial, call_with
from planloop.bench.user_code import file_of, neighbours, relocated
from planloop.toolsets import MCP, Browser, Documents, Workspace
from planloop.toolsets.browser.toolset import DEMO
from planloop.util.values import Json, digest_bytes, to_json

_NOT_BY_NAME = {"tools", "check", "reset", "not_tools", "send"}


@dataclass(frozen=True, kw_only=True)
class Kit:
    """Its paths are absolute. `check` and `reset` are each `FILE.py:FUNCTION`."""

    tools: tuple[Path, ...] = ()
    docs: tuple[Path, ...] = ()
    mcp: tuple[str, ...] = ()
    #: A web address, `demo`, or a page's file.
    browser: str | Path | None = None
    allow: tuple[str, ...] = ()
    login: Path | None = None
    workspace: Path | None = None
    test: str | None = None
    check: str | None = None
    reset: str | None = None
    #: More files and folders that a worker on another machine needs.
    send: tuple[Path, ...] = ()
    #: The names of other tasks' resets, which may stand in the same file as the tools.
    not_tools: frozenset[str] = frozenset()

    def over(self, defaults: "Kit") -> "Kit":
        own = {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name)}
        return replace(defaults, **own)

    @property
    def code(self) -> list[Path]:
        return [*self.tools, *(file_of(spec) for spec in (self.check, self.reset) if spec)]

    @property
    def paths(self) -> list[Path]:
        page = self.browser.parent if isinstance(self.browser, Path) else None
        others = filter(None, (*self.docs, *self.send, page, self.login, self.workspace))
        return [*(module for file in self.code for module in neighbours(file)), *others]

    @property
    def identity(self) -> Json:
        """Its code by content, so that it may be moved, and all else by name."""
        given = {name: value for name, value in asdict(self).items() if value}
        names = {name: to_json(given[name]) for name in given.keys() - _NOT_BY_NAME}
        functions = [spec and spec.rpartition(":")[2] for spec in (self.check, self.reset)]
        return [names, functions, [code_digest(file) for file in self.code]]

    def require_usable(self, commons: Commons) -> None:
        """Raise for a file, a function or an address that no run could use."""
        self._load(commons)
        for folder in self.docs:
            Documents(folder)
        if self.browser:
            Browser(self.browser, allow=self.allow, login=self.login)
        if self.workspace:
            Workspace(self.workspace, test_command=self.test)

    async def add_to(self, stage: Stage, trial: Trial, task: object) -> None:
        commons, tools = trial.commons, stage.tools
        own, check, reset = self._load(commons)
        if reset:
            await call_with(reset, task=task, seed=trial.seed)
        tools += own
        stage.checks += [check] if check else []
        for folder in map(commons.locate, self.docs):
            docs = with_free_names(Documents(folder), "docs", tools)
            tools.append(await commons.shared((folder, docs.prefix), lambda docs=docs: docs))  # type: ignore[misc]
        if self.browser:
            await self._add_browser(stage, commons, self.browser)
        if self.workspace:
            copy = Workspace(commons.locate(self.workspace), test_command=self.test)
            tools.append(with_free_names(copy, "workspace", tools))
        # Not shared: a server of its own is what resets a run's state.
        tools += [with_free_names(MCP(server), "mcp", tools) for server in self.mcp]

    async def _add_browser(self, stage: Stage, commons: Commons, start: str | Path) -> None:
        url = commons.locate(start).as_uri() if isinstance(start, Path) else start
        browser = await commons.browser(
            url,
            allow=self.allow,
            login=commons.locate(self.login) if self.login else None,
            prefix=free_prefix("browser", Browser.tool_names, known_names(stage.tools)),
        )
        stage.tools.append(browser)
        if url != DEMO:
            stage.starts[browser] = url

    def _load(
        self, commons: Commons
    ) -> tuple[list[ToolLike], Callable[..., Any] | None, Callable[..., Any] | None]:
        if not self.code:
            return [], None, None
        loader = commons.code.afresh(self.code)
        check, reset = (
            loader.function(relocated(spec, commons.locate)) if spec else None
            for spec in (self.check, self.reset)
        )
        tools = [
            tool
            for file in self.tools
            for tool in self._tools_in(loader, commons.locate(file), [check, reset])
        ]
        return tools, check, reset

    def _tools_in(self, loader: Loader, file: Path, leave_out: list[object]) -> list[ToolLike]:
        def is_tool(found: ToolLike) -> bool:
            if not inspect.isfunction(found):
                return True
            is_check = list(inspect.signature(found).parameters)[:1] == ["run"]
            return not is_check and found.__name__ not in self.not_tools

        return list(filter(is_tool, loader.tools(file, leave_out)))


def code_digest(file: Path) -> str:
    stat = file.stat()
    return _digest_of(file, stat.st_mtime_ns, stat.st_size)


@lru_cache(maxsize=256)
def _digest_of(file: Path, changed: int, size: int) -> str:
    return digest_bytes(file.read_bytes())
