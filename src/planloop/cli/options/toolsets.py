"""The options that give a run its tools. Their fields are named as those of `Uses`."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Annotated

from planloop.agent.setup import SetupError
from planloop.agent.uses import Uses
from planloop.cli.options.groups import Many, given, option
from planloop.toolsets.workspace.toolset import DEFAULT_TEST_SECONDS
from planloop.util.values import JsonObject

_tools, _web, _browser, _workspace = (
    partial(option, panel) for panel in ("Tools", "Web", "Browser", "Workspace")
)


@dataclass(frozen=True)
class ToolOptions:
    docs: Annotated[Many, _tools("A folder of documents to search.", metavar="DIR")] = None
    tools: Annotated[Many, _tools("A file of functions to use.", metavar="FILE.py")] = None
    mcp: Annotated[
        Many, _tools("An MCP server's command or URL, for its tools.", metavar="COMMAND")
    ] = None

    web: Annotated[bool, _web("Search and read the open web.", "--web")] = False
    search: Annotated[
        str | None,
        _web(
            "The web, through searxng@URL, brave, tavily or ddgs. By default, the first that "
            "SEARXNG_URL, BRAVE_API_KEY or TAVILY_API_KEY sets up, else ddgs.",
            metavar="ENGINE",
        ),
    ] = None
    allow_private: Annotated[
        Many,
        _web(
            "A private or loopback host that a model or a page may lead to; * for any.",
            metavar="HOST[:PORT]",
        ),
    ] = None

    @property
    def engine(self) -> str | None:
        return self.search or ("auto" if self.web else None)


@dataclass(frozen=True)
class BrowserOptions:
    browser: Annotated[
        str | None, _browser("Start a browser there; demo is a shop to try.", metavar="URL")
    ] = None
    allow: Annotated[Many, _browser("Another site that it may go to.", metavar="SITE")] = None
    secrets: Annotated[
        Many,
        _browser(
            "An environment variable that the model may type, unseen.",
            "--secret",
            metavar="NAME[@SITE]",
        ),
    ] = None
    login: Annotated[str | None, _browser("A login saved by planloop login.", metavar="FILE")] = (
        None
    )
    attach: Annotated[
        str | None, _browser("The debugging address of a running Chrome to use.", metavar="URL")
    ] = None
    visible: Annotated[bool, _browser("Show its window.", "--visible")] = False
    screen: Annotated[
        bool, _browser("Also offer screenshots and clicks by coordinates.", "--screen")
    ] = False
    grounder: Annotated[str | None, _browser("context, overlap or neural.")] = "context"
    uploads: Annotated[
        Many, _browser("A file or folder that it may upload from.", "--upload", metavar="PATH")
    ] = None
    downloads: Annotated[
        str | None, _browser("Where downloads go; else beside the trace.", metavar="DIR")
    ] = None


@dataclass(frozen=True)
class WorkspaceOptions:
    folder: Annotated[
        str | None,
        _workspace(
            "A project to read, edit and test. The tools work on a copy.",
            "--workspace",
            metavar="DIR",
        ),
    ] = None
    test_command: Annotated[
        str | None,
        _workspace("What runs the tests. By default, pytest.", "--test", metavar="COMMAND"),
    ] = None
    test_timeout: Annotated[float | None, _workspace("Seconds for one run of the tests.")] = (
        DEFAULT_TEST_SECONDS
    )
    shell: Annotated[bool, _workspace("Let the model run shell commands.", "--shell")] = False
    no_sandbox: Annotated[bool, _workspace("Run the tests with no isolation.", "--no-sandbox")] = (
        False
    )
    exclude: Annotated[Many, _workspace("Leave this out of the copy.", metavar="PATTERN")] = None

    @property
    def arguments(self) -> JsonObject:
        """Those that are given, for `Workspace`."""
        arguments = given(vars(self))
        return arguments | {"sandbox": False} if arguments.pop("no_sandbox", False) else arguments


def uses_from(
    tools: ToolOptions,
    browser: BrowserOptions,
    workspace: WorkspaceOptions,
    own: Uses | None = None,
) -> Uses:
    """What the options ask for. Each one that is given replaces its entry in `own`."""
    uses = own.model_dump(exclude_defaults=True) if own else {}
    flags = given(vars(tools) | vars(browser) | {"web": tools.engine, "search": None})
    if flags.keys() & {"login", "attach"}:  # one way of signing in replaces the other
        uses |= {"login": None, "attach": None}
    project = uses.get("workspace", {}) | workspace.arguments
    if "folder" in project:
        flags["workspace"] = project
    elif any(getattr(workspace, f.name) not in (None, f.default) for f in fields(workspace)):
        raise SetupError("The workspace's options need --workspace DIR.")
    return Uses(**uses | flags)
