"""Builds the tools that a command's options ask for."""

import os
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from planloop.agent.loader import Loader
from planloop.agent.setup import SetupError, ToolLike, with_free_names
from planloop.core.run import Check
from planloop.toolsets import MCP, Browser, Documents, Web, Workspace
from planloop.toolsets.browser.demo.check import check_for
from planloop.toolsets.browser.toolset import DEMO
from planloop.util.values import JsonObject


@dataclass(frozen=True, kw_only=True)
class Wanted:
    docs: Sequence[str] = ()
    tools: Sequence[str] = ()
    mcp: Sequence[str] = ()
    #: The search engine, if the web is wanted.
    web: str | None = None
    allow_private: Sequence[str] = ()
    browser: str | None = None
    allow: Sequence[str] = ()
    #: The names of environment variables, so that no value is in the trace or the process list.
    secrets: Sequence[str] = ()
    login: str | None = None
    attach: str | None = None
    visible: bool = False
    screen: bool = False
    grounder: str = "context"
    uploads: Sequence[str] = ()
    downloads: str | None = None
    #: The arguments for `Workspace`.
    workspace: JsonObject | None = None

    @classmethod
    def from_record(cls, command: JsonObject) -> "Wanted":
        return cls(**{f.name: command[f.name] for f in fields(cls) if f.name in command})


@dataclass(frozen=True)
class Equipped:
    tools: list[ToolLike]
    #: The options for the trace, with any secret hidden.
    record: JsonObject
    #: The check that comes with a toolset, for a run that has none of its own.
    check: Check | None = None


def equip(wanted: Wanted, task: str, loader: Loader, leave_out: Collection[object]) -> Equipped:
    tools: list[ToolLike] = []
    for file in wanted.tools:
        tools += loader.tools(Path(file), leave_out=leave_out)
    for folder in wanted.docs:
        tools.append(with_free_names(Documents(folder), "docs", tools))
    if wanted.web:
        web = Web(wanted.web, allow_private=wanted.allow_private)
        tools.append(with_free_names(web, "web", tools))
        wanted = replace(wanted, web=str(web))  # a resume must not choose another engine
    elif wanted.allow_private:
        raise SetupError("--allow-private needs --web.")
    check = None
    if browser := _browser(wanted):
        tools.append(with_free_names(browser, "browser", tools))
        check = check_for(task, browser) if wanted.browser == DEMO else None
    if wanted.workspace:
        tools.append(with_free_names(Workspace(**wanted.workspace), "workspace", tools))
    servers = [with_free_names(MCP(server), "mcp", tools) for server in wanted.mcp]
    record = {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(wanted).items()}
    return Equipped(
        [*tools, *servers], record | {"mcp": [str(server) for server in servers]}, check
    )


def _browser(wanted: Wanted) -> Browser | None:
    if wanted.browser is None:
        plain = Wanted(docs=wanted.docs, tools=wanted.tools, mcp=wanted.mcp)
        plain = replace(plain, web=wanted.web, allow_private=wanted.allow_private)
        if any(
            getattr(wanted, f.name) and getattr(wanted, f.name) != getattr(plain, f.name)
            for f in fields(plain)
            if f.name != "workspace"
        ):
            raise SetupError("The browser's options need --browser URL.")
        return None
    return Browser(
        wanted.browser,
        allow=wanted.allow,
        secrets=secrets_from(wanted.secrets),
        login=wanted.login,
        attach=wanted.attach,
        headless=not wanted.visible,
        grounder=wanted.grounder,
        uploads=wanted.uploads,
        downloads=wanted.downloads,
        screen=wanted.screen,
    )


def secrets_from(names: Sequence[str]) -> dict[str, Any]:
    secrets: dict[str, Any] = {}
    for given in names:
        name, _, site = given.partition("@")
        if not name.isidentifier():  # not shown, as it may be the value itself
            raise SetupError("--secret takes the name of an environment variable, not a value.")
        if not os.environ.get(name):
            raise SetupError(f"--secret {name}: that environment variable is not set.")
        (secrets.setdefault(site, {}) if site else secrets)[name] = os.environ[name]
    return secrets
