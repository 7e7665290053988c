"""`planloop run`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from planloop.agent.loader import Loader
from planloop.agent.runner import Job
from planloop.agent.setup import make_setup
from planloop.cli import browser_options, options, web_options, workspace_options
from planloop.cli.equipping import Wanted, equip
from planloop.cli.output import terminal
from planloop.cli.output.progress import watch
from planloop.core.budget import Budget
from planloop.core.window import DEFAULT_READING_WINDOW
from planloop.runtime.approval import ask_the_user


def run(
    task: Annotated[str, typer.Argument(help="What to do, in plain words.", show_default=False)],
    docs: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="A folder of documents to search.")
    ] = None,
    tools: Annotated[
        list[Path] | None, typer.Option(metavar="FILE.py", help="A file of functions to use.")
    ] = None,
    mcp: Annotated[
        list[str] | None,
        typer.Option(metavar="COMMAND", help="An MCP server's command or URL, for its tools."),
    ] = None,
    web: web_options.Web = False,
    search: web_options.Search = None,
    allow_private: web_options.AllowPrivate = None,
    browser: browser_options.Start = None,
    allow: browser_options.Allow = None,
    secret: browser_options.Secrets = None,
    login: browser_options.Login = None,
    attach: browser_options.Attach = None,
    visible: browser_options.Visible = False,
    screen: browser_options.WithScreen = False,
    grounder: browser_options.GrounderName = "context",
    upload: browser_options.Uploads = None,
    downloads: browser_options.Downloads = None,
    workspace: workspace_options.Folder = None,
    test: workspace_options.TestCommand = None,
    test_timeout: workspace_options.TestTimeout = workspace_options.TEST_SECONDS,
    shell: workspace_options.Shell = False,
    no_sandbox: workspace_options.NoSandbox = False,
    exclude: workspace_options.Exclude = None,
    model: options.ModelName = "local",
    param: options.Params = None,
    price: options.PriceText = None,
    small: options.Small = None,
    context_tokens: options.ContextTokens = None,
    strategy: options.StrategyName = "auto",
    protocol: options.ProtocolName = None,
    instructions: options.Instructions = "",
    llm_calls: options.LlmCalls = Budget.llm_calls or 0,
    tool_calls: options.ToolCalls = Budget.tool_calls or 0,
    tokens: options.Tokens = None,
    usd: options.Usd = None,
    seconds: options.Seconds = None,
    plan_tokens: options.PlanTokens = None,
    reading_window: options.ReadingWindow = DEFAULT_READING_WINDOW,
    approve_writes: options.ApproveWrites = False,
    check: options.CheckName = None,
    check_timeout: options.CheckTimeout = 0,
    as_json: terminal.JsonFlag = False,
) -> None:
    """Run an agent on a task, showing each step as it happens."""
    loader = Loader()
    try:
        with contextlib.redirect_stdout(sys.stderr):
            checker = loader.function(check) if check else None
            chosen = loader.function(strategy) if ".py:" in strategy else strategy
            wanted = Wanted(
                docs=[str(folder) for folder in docs or ()],
                tools=[str(file) for file in tools or ()],
                mcp=mcp or (),
                web=web_options.engine_of(web, search),
                allow_private=allow_private or (),
                browser=browser,
                allow=allow or (),
                secrets=secret or (),
                login=login,
                attach=attach,
                visible=visible,
                screen=screen,
                grounder=grounder,
                uploads=upload or (),
                downloads=downloads,
                workspace=workspace_options.keywords(
                    workspace, test, test_timeout, shell, no_sandbox, exclude
                ),
            )
            equipped = equip(wanted, task, loader, leave_out=(checker, chosen))
        setup = make_setup(
            options.read_model(model, param, price, small, context_tokens),
            tools=equipped.tools,
            strategy=chosen,
            protocol=protocol,
            instructions=instructions,
            budget=Budget(
                llm_calls=llm_calls,
                tool_calls=tool_calls,
                tokens=tokens,
                usd=usd,
                seconds=seconds,
                plan_tokens=plan_tokens,
            ),
            reading_window=reading_window,
            approve=ask_the_user if approve_writes else None,
        )
        # With the manifest's other fields, this is enough to set the run up again.
        command = {
            "name": "run",
            "folder": str(Path.cwd()),
            **equipped.record,
            "strategy": strategy,
            "price": price,
            "approve_writes": approve_writes,
            "check": check,
            "check_timeout": check_timeout,
        }
        checker = checker or equipped.check
        job = Job(task=task, check=checker, check_timeout=check_timeout, command=command)
    except (ValueError, TypeError, ImportError, OSError) as error:
        terminal.refuse(str(error))
    watch(setup, job, as_json=as_json)
