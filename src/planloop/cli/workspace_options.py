"""The options that set up a workspace."""

from typing import Annotated, TypeAlias

import typer

from planloop.agent.setup import SetupError
from planloop.toolsets.workspace.toolset import DEFAULT_TEST_SECONDS
from planloop.util.values import JsonObject

PANEL = "Workspace"

Folder: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--workspace",
        metavar="DIR",
        help="A project to read, edit and test. The tools work on a copy.",
        rich_help_panel=PANEL,
    ),
]
TestCommand: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--test",
        metavar="COMMAND",
        help="What runs the tests. By default, pytest.",
        rich_help_panel=PANEL,
    ),
]
TestTimeout: TypeAlias = Annotated[
    float,
    typer.Option("--test-timeout", help="Seconds for one run of the tests.", rich_help_panel=PANEL),
]
Shell: TypeAlias = Annotated[
    bool, typer.Option("--shell", help="Let the model run shell commands.", rich_help_panel=PANEL)
]
NoSandbox: TypeAlias = Annotated[
    bool,
    typer.Option("--no-sandbox", help="Run the tests with no isolation.", rich_help_panel=PANEL),
]
Exclude: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        "--exclude", metavar="PATTERN", help="Leave this out of the copy.", rich_help_panel=PANEL
    ),
]

TEST_SECONDS = DEFAULT_TEST_SECONDS


def keywords(
    folder: str | None,
    test: str | None,
    test_timeout: float,
    shell: bool,
    no_sandbox: bool,
    exclude: list[str] | None,
) -> JsonObject | None:
    """The arguments for `Workspace`, if one is wanted."""
    if folder is None:
        if test is not None or test_timeout != TEST_SECONDS or shell or no_sandbox or exclude:
            raise SetupError("The workspace's options need --workspace DIR.")
        return None
    return {
        "folder": folder,
        "test_command": test,
        "test_timeout": test_timeout,
        "shell": shell,
        "sandbox": not no_sandbox,
        "exclude": exclude or [],
    }
