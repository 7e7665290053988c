"""Runs whose plan is scripted, so that what they measure is the executor and the browser."""

import json
from collections.abc import Callable
from typing import Any

from planloop import Message, Run

Step = dict[str, Any]


def step(tool: str, **args: Any) -> Step:
    return {"tool": tool, "args": args}


def planner(steps: list[Step]) -> Callable[[list[Message]], str]:
    """A model that gives the plan and then an answer. It mends nothing: a failed step ends it."""
    numbered = [{"id": f"E{number}", **one} for number, one in enumerate(steps, 1)]
    replies = iter([json.dumps(numbered), "Done."])

    def scripted(messages: list[Message]) -> str:
        reply = next(replies, None)
        if reply is None:
            raise RuntimeError("The script has only a plan and an answer.")
        return reply

    return scripted


def first_fault(run: Run) -> str | None:
    """The first thing that went wrong in a run, with the step that it happened in."""
    calls = {}
    for event in run.trace:
        data = event.data
        if event.type == "tool_call":
            calls[event.path] = f"{data['step']} {data['tool']} {data['args']}"
        elif event.type == "tool_result" and data["outcome"] == "error":
            return f"{calls[event.path]}: {data['text'] or data['value']}"
        elif event.type == "rejected":
            return f"A reply was rejected: {data['reason']}"
    return run.verdict_reason or run.reason
