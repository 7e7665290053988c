"""`planloop fix`."""

from typing import Annotated

from planloop.cli.options.agent import AgentOptions
from planloop.cli.options.groups import JsonFlag, Many, Variant, argument, option
from planloop.cli.options.toolsets import WorkspaceOptions
from planloop.cli.output import terminal
from planloop.cli.output.progress import watch
from planloop.jobs.fix.job import TASK, Options, prepare


def fix(
    folder: Annotated[str, argument("The project to fix.", metavar="DIR")],
    *,
    apply: Annotated[bool, option(None, "Write a patch that passes to DIR.", "--apply")] = False,
    minimal: Annotated[
        bool, option(None, "Drop the edits that the tests do not need.", "--minimal")
    ] = False,
    protect: Annotated[
        Many, option(None, "More files to count as tests.", metavar="PATTERN")
    ] = None,
    workspace: Annotated[WorkspaceOptions, Variant(without=["folder"])],
    agent: Annotated[AgentOptions, Variant(strategy="react")],
    as_json: JsonFlag = False,
) -> None:
    """Make a project's failing tests pass, and print the patch."""
    own = Options(
        project=folder, protect=protect or (), minimal=minimal, apply=apply, **workspace.arguments
    )
    with terminal.setting_up():
        setup, job = prepare(agent.spec("fix", options=own.record), TASK)
    watch(setup, job, as_json=as_json)
