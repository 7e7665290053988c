"""`planloop run`."""

from dataclasses import replace
from typing import Annotated

from planloop.cli.options.agent import AgentOptions
from planloop.cli.options.groups import JsonFlag, Many, StoreAddress, argument, option
from planloop.cli.options.toolsets import BrowserOptions, ToolOptions, WorkspaceOptions, uses_from
from planloop.cli.output import terminal
from planloop.cli.output.progress import watch
from planloop.trace.stores import default_store


def run(
    task: Annotated[str, argument("What to do, in plain words.")],
    toolsets: ToolOptions,
    browser: BrowserOptions,
    workspace: WorkspaceOptions,
    agent: AgentOptions,
    attachment: Annotated[
        Many, option(None, "A PDF, an image or a text file for the model.", metavar="FILE")
    ] = None,
    after: Annotated[str | None, option(None, "A run to follow up.", metavar="RUN")] = None,
    store: StoreAddress = None,
    as_json: JsonFlag = False,
) -> None:
    """Run an agent on a task, showing each step as it happens."""
    with terminal.setting_up():
        setup, job = agent.spec("run", uses=uses_from(toolsets, browser, workspace)).prepare(task)
        earlier = after and default_store(store).find(after).key
    watch(
        setup,
        replace(job, attachments=attachment or (), after=earlier),
        as_json=as_json,
        address=store,
    )
