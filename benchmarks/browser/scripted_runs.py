"""Runs whose program is scripted, so that what they measure is the runtime and the browser."""

from collections.abc import Callable
from typing import Any

from planloop import Message, Run

Step = dict[str, Any]


def step(tool: str, **args: Any) -> Step:
    return {"tool": tool, "args": args}


def program(steps: list[Step]) -> str:
    """A reply that takes the steps, and finishes."""
    calls = (
        f"{one['tool']}({', '.join(f'{name}={value!r}' for name, value in one['args'].items())})"
        for one in steps
    )
    return "\n".join(["```python", *calls, 'finish("Done.")', "```"])


def planner(steps: list[Step]) -> Callable[[list[Message]], str]:
    """A model that gives one program. It mends nothing: a failed step ends the run."""
    replies = iter([program(steps)])

    def scripted(messages: list[Message]) -> str:
        reply = next(replies, None)
        if reply is None:
            raise RuntimeError("The script has only one program.")
        return reply

    return scripted


def first_fault(run: Run) -> str | None:
    """The first thing that went wrong in a run, with the step that it happened in."""
    calls = {}
    for event in run.trace:
        data = event.data
        if event.type == "tool_call":
            calls[event.path] = f"Line {data['line']}: {data['tool']} {data['args']}"
        elif event.type == "tool_result" and data["outcome"] == "error":
            return f"{calls[event.path]}: {data['text'] or data['value']}"
        elif event.type == "program_end" and data["error"]:
            return f"Line {data['line']}: {data['error']}"
        elif event.type == "rejected":
            return f"A reply was rejected: {data['reason']}"
    return run.verdict_reason or run.reason
