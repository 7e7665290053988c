"""Toolsets that are given by name, as a command's options, a trace and a routine give them."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict

from planloop.agent.setup import Loader, SetupError, ToolLike, with_free_names
from planloop.core.run import Check, Run
from planloop.core.status import Verdict
from planloop.toolsets import MCP, Browser, Documents, Web, Workspace
from planloop.toolsets.browser.demo.check import check_for
from planloop.toolsets.browser.toolset import DEMO
from planloop.toolsets.workspace.toolset import DEFAULT_TEST_SECONDS
from planloop.util.values import Json, JsonObject, as_text

_PATHS = ("login", "downloads", "uploads", "tools", "docs")
_NOT_FOR_BROWSER = {"tools", "docs", "mcp", "web", "allow_private", "workspace"}


def listed(given: Json) -> Json:
    return given if isinstance(given, list) else [given]


def _as_text(given: Json) -> Json:
    return as_text(given) if isinstance(given, int | float) else given


# People write these in YAML, where 2024 is a number and one item needs no brackets.
Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(listed)]


class Strict(BaseModel):
    """Stored data, in which an unknown key or a value of the wrong type is a mistake."""

    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class WorkspaceArguments(Strict):
    folder: Text
    test_command: str | None = None
    test_timeout: float = DEFAULT_TEST_SECONDS
    shell: bool = False
    sandbox: bool = True
    exclude: Texts = []


class Uses(Strict):
    """One key for each toolset option of `planloop run`. docs/routines.md lists them."""

    browser: str | None = None
    login: str | None = None
    attach: str | None = None
    allow: Texts = []
    #: The names of environment variables, so that no value is in a file or the process list.
    secrets: Texts = []
    visible: bool = False
    screen: bool = False
    grounder: str | None = "context"
    uploads: Texts = []
    downloads: str | None = None
    tools: Texts = []
    docs: Texts = []
    mcp: Texts = []
    #: The search engine, if the web is wanted.
    web: str | None = None
    allow_private: Texts = []
    workspace: WorkspaceArguments | None = None

    def build(self, loader: Loader, leave_out: Collection[object]) -> list[ToolLike]:
        """`leave_out` holds the functions in the files of tools that have another job."""
        tools = [one for file in self.tools for one in loader.tools(Path(file), leave_out)]
        for folder in self.docs:
            tools.append(with_free_names(Documents(folder), "docs", tools))
        if self.web:
            web = Web(self.web, allow_private=self.allow_private)
            tools.append(with_free_names(web, "web", tools))
        elif self.allow_private:
            raise SetupError("--allow-private needs --web.")
        if self.browser is not None:
            browser = Browser(
                self.browser,
                grounder=self.grounder or "context",
                uploads=self.uploads,
                downloads=self.downloads,
                screen=self.screen,
                **self.browser_access(),
            )
            tools.append(with_free_names(browser, "browser", tools))
        elif any(self.model_dump(exclude_defaults=True, exclude=_NOT_FOR_BROWSER).values()):
            raise SetupError("The browser's options need --browser URL.")
        if self.workspace:
            workspace = Workspace(**self.workspace.model_dump())
            tools.append(with_free_names(workspace, "workspace", tools))
        return [*tools, *(with_free_names(MCP(server), "mcp", tools) for server in self.mcp)]

    def browser_access(self) -> dict[str, Any]:
        """The arguments for `Browser` that say where it may go, and as whom."""
        return {
            "allow": self.allow,
            "secrets": _secrets_from(self.secrets),
            "login": self.login,
            "attach": self.attach,
            "headless": not self.visible,
        }

    @property
    def check(self) -> Check | None:
        """The check that comes with a toolset, for a run that has none of its own."""
        return _check_demo if self.browser == DEMO else None

    @property
    def record(self) -> JsonObject:
        settled = {
            "mcp": [str(MCP(server)) for server in self.mcp],  # with their secrets hidden
            "web": self.web and str(Web(self.web)),  # a resume must not choose another engine
        }
        return self.model_copy(update=settled).model_dump(exclude_defaults=True)

    def moved(self, folder: Path, to: Path | None) -> Self:
        """The same files, as they are named from another folder or, without one, from anywhere."""

        def path(name: str) -> str:
            whole = Path(os.path.normpath(folder.absolute() / Path(name).expanduser()))
            with suppress(ValueError):  # on another drive
                return (Path(os.path.relpath(whole, to)) if to else whole).as_posix()
            return whole.as_posix()

        page = self.browser
        is_file = bool(page and page != DEMO and os.path.isfile(folder / page))  # noqa: PTH113
        changes: dict[str, Any] = {
            name: path(value) if isinstance(value, str) else [path(one) for one in value]
            for name in (*_PATHS, *["browser"] * is_file)
            if (value := getattr(self, name))
        }
        if project := self.workspace:
            changes["workspace"] = project.model_copy(update={"folder": path(project.folder)})
        return self.model_copy(update=changes)


def _secrets_from(names: Sequence[str]) -> dict[str, Any]:
    secrets: dict[str, Any] = {}
    for given in names:
        name, _, site = given.partition("@")
        if not name.isidentifier():  # not shown, as it may be the value itself
            raise SetupError("--secret takes the name of an environment variable, not a value.")
        if not os.environ.get(name):
            raise SetupError(f"--secret {name}: that environment variable is not set.")
        (secrets.setdefault(site, {}) if site else secrets)[name] = os.environ[name]
    return secrets


def _check_demo(run: Run) -> object:
    browsers = [toolset for toolset, _ in run._environments if isinstance(toolset, Browser)]
    # The last, since a file of tools may have a browser too.
    check = check_for(run.task, browsers[-1]) if browsers else None
    return check(run) if check else Verdict.UNCHECKED
