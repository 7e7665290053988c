"""A task's environment: as a suite names it, as one run gets it, and what runs share."""

import asyncio
import inspect
import sys
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import asdict, dataclass, field, fields, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from planloop.agent.setup import Loader, Setup, ToolLike, free_prefix, known_names, with_free_names
from planloop.core.run import Check
from planloop.core.toolset import Toolset
from planloop.toolsets import MCP, Browser, Documents, Workspace
from planloop.toolsets.browser.sites import site_of_start
from planloop.toolsets.browser.toolset import DEMO
from planloop.util.threads import call_any
from planloop.util.values import Json, digest_bytes, to_json


def file_of(spec: str) -> Path:
    """The file in `FILE.py:NAME`."""
    return Path(spec.rpartition(":")[0])


def relocated(spec: str, locate: Callable[[Path], Path]) -> str:
    return f"{locate(file_of(spec))}:{spec.rpartition(':')[2]}"


def neighbours(file: Path) -> list[Path]:
    """The file, and the modules and packages that it could import from its own folder."""
    packages = (init.parent for init in file.parent.glob("*/__init__.py"))
    inside = (module for package in packages for module in package.rglob("*.py"))
    return sorted({file, *file.parent.glob("*.py"), *inside})


class UserCode:
    def __init__(self, locate: Callable[[Path], Path]) -> None:
        self._locate = locate
        self._folders: set[Path] = set()
        #: The modules that are known not to be the user's.
        self._others: set[str] = set()

    def afresh(self, files: list[Path]) -> Loader:
        """A loader for these files and the modules beside them. Use it before any await."""
        if new := {self._locate(file).resolve().parent for file in files} - self._folders:
            self._folders, self._others = self._folders | new, set()
        for name in set(sys.modules) - self._others:
            # Not getattr, which would wake a module that loads lazily.
            file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            if isinstance(file, str) and Path(file).parent in self._folders and name != "__main__":
                sys.modules.pop(name, None)
            else:
                self._others.add(name)
        return Loader()


T = TypeVar("T")


class Commons:
    """Browsers, servers and indexes: each is started by the first run that needs it.

    Args:
        locate: Where a file that the suite names is on this machine.
    """

    def __init__(self, locate: Callable[[Path], Path] = Path) -> None:
        self.locate, self.code = locate, UserCode(locate)
        self._stack, self._opening = AsyncExitStack(), asyncio.Lock()
        self._open: dict[Hashable, Any] = {}

    async def shared(self, key: Hashable, make: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        if key not in self._open:
            async with self._opening:
                if key not in self._open:
                    self._open[key] = await self._stack.enter_async_context(make())
        found: T = self._open[key]
        return found

    async def hold(self, toolset: Toolset) -> None:
        await self.shared(id(toolset), lambda: toolset)

    async def browser(
        self,
        url: str,
        *,
        allow: Sequence[str] = (),
        login: Path | None = None,
        args: Sequence[str] = (),
        prefix: str = "",
    ) -> Browser:
        """One Chromium for all the runs on a site."""
        key = (url if url == DEMO else site_of_start(url), tuple(allow), login, prefix)
        make = partial(Browser, url, allow=allow, login=login, args=args, prefix=prefix)
        return await self.shared(key, make)

    async def close(self) -> None:
        await self._stack.aclose()


@dataclass(frozen=True)
class Trial:
    """What a task is told of the run that it is being set up for."""

    seed: int
    commons: Commons


@dataclass(kw_only=True)
class Stage:
    """One run's environment."""

    text: str
    tools: list[ToolLike] = field(default_factory=list)
    #: Each is a function of the run that inspects its environment.
    checks: list[Callable[..., Any]] = field(default_factory=list)
    #: Whether it differs from how it began. Without this, the run's trace is asked.
    changed: Callable[[], bool] | None = None
    #: The address at which each shared browser starts this run.
    starts: dict[Browser, str] = field(default_factory=dict)
    #: For a job, which has a say in the agent and brings its own check.
    adapt: Callable[[Setup], tuple[Setup, Check]] | None = None


def given_what_it_names(function: Callable[..., T], **offered: Any) -> partial[T]:
    try:
        names = inspect.signature(function).parameters
    except ValueError:  # some built-ins, such as a dict's `clear`, have no signature
        return partial(function)
    return partial(function, **{name: offered[name] for name in offered if name in names})


async def call_with(function: Callable[..., Any], **offered: Any) -> Any:
    return await call_any(given_what_it_names(function, **offered))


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
