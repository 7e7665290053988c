"""`planloop run`."""

from typing import Annotated

from planloop.cli.options.agent import AgentOptions
from planloop.cli.options.groups import JsonFlag, argument
from planloop.cli.options.toolsets import BrowserOptions, ToolOptions, WorkspaceOptions, uses_from
from planloop.cli.output import terminal
from planloop.cli.output.progress import watch


def run(
    task: Annotated[str, argument("What to do, in plain words.")],
    toolsets: ToolOptions,
    browser: BrowserOptions,
    workspace: WorkspaceOptions,
    agent: AgentOptions,
    as_json: JsonFlag = False,
) -> None:
    """Run an agent on a task, showing each step as it happens."""
    with terminal.setting_up():
        setup, job = agent.spec("run", uses=uses_from(toolsets, browser, workspace)).prepare(task)
    watch(setup, job, as_json=as_json)
