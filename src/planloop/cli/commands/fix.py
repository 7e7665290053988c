"""`planloop fix`."""

import contextlib
import sys
from dataclasses import replace
from typing import Annotated

import typer

from planloop.agent.loader import Loader
from planloop.agent.runner import Job
from planloop.agent.setup import Setup, make_setup
from planloop.cli import options, workspace_options
from planloop.cli.output import terminal
from planloop.cli.output.progress import watch
from planloop.core.budget import Budget
from planloop.core.run import Check
from planloop.core.window import DEFAULT_READING_WINDOW
from planloop.jobs.fix.job import TASK, Fixing, Options
from planloop.runtime.approval import ask_the_user
from planloop.util.values import JsonObject


def fix(
    folder: Annotated[
        str, typer.Argument(metavar="DIR", help="The project to fix.", show_default=False)
    ],
    apply: Annotated[
        bool, typer.Option("--apply", help="Write a patch that passes to DIR.")
    ] = False,
    minimal: Annotated[
        bool, typer.Option("--minimal", help="Drop the edits that the tests do not need.")
    ] = False,
    protect: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="More files to count as tests.")
    ] = None,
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
    strategy: options.StrategyName = "react",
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
    """Make a project's failing tests pass, and print the patch."""
    own = Options(
        project=folder,
        test_command=test,
        test_timeout=test_timeout,
        shell=shell,
        sandbox=not no_sandbox,
        exclude=exclude or (),
        protect=protect or (),
        minimal=minimal,
        apply=apply,
    )
    loader = Loader()
    try:
        with contextlib.redirect_stdout(sys.stderr):
            checker = loader.function(check) if check else None
            chosen = loader.function(strategy) if ".py:" in strategy else strategy
        setup = make_setup(
            options.read_model(model, param, price, small, context_tokens),
            tools=(),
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
        command = own.command(
            strategy,
            price=price,
            approve_writes=approve_writes,
            check=check,
            check_timeout=check_timeout,
        )
        setup, checker = set_up_fix(setup, command, checker)
        job = Job(task=TASK, check=checker, check_timeout=check_timeout, command=command)
    except (ValueError, TypeError, ImportError, OSError) as error:
        terminal.refuse(str(error))
    watch(setup, job, as_json=as_json)


def set_up_fix(setup: Setup, command: JsonObject, also: Check | None) -> tuple[Setup, Check]:
    """The job's agent and check. A replay gives none of its options, and needs no project."""
    own = Options(**command.get("fix", {"project": ""}))
    toolsets = [own.workspace()] if "fix" in command else []
    fixing = Fixing(replace(setup, toolsets=toolsets), own, also)
    return fixing.setup, fixing.check
