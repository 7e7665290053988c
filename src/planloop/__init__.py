"""A runtime for LLM agents that calls the model only when it must."""

import importlib
from typing import TYPE_CHECKING

from planloop._version import VERSION as __version__  # noqa: F401

__all__ = [
    "Agent",
    "Approve",
    "Budget",
    "Context",
    "Decision",
    "Event",
    "Message",
    "Model",
    "Pending",
    "ReAct",
    "Routine",
    "Run",
    "RunInUse",
    "RunNotFound",
    "Store",
    "StoreError",
    "ToolError",
    "ToolResult",
    "Toolset",
    "ask_user",
    "tool",
]

# Each name is imported on first use: pytest imports this package at every start, for its plugin.
_HOMES = {
    "Agent": "agent",
    "Approve": "core.approval",
    "Budget": "core.budget",
    "Context": "core.context",
    "Decision": "strategies.hooks",
    "Event": "core.event",
    "Message": "core.messages",
    "Model": "models",
    "Pending": "core.approval",
    "ReAct": "strategies.hooks",
    "Routine": "routines",
    "Run": "core.run",
    "RunInUse": "trace.store",
    "RunNotFound": "trace.store",
    "Store": "trace.store",
    "StoreError": "trace.store",
    "ToolError": "core.results",
    "ToolResult": "core.results",
    "Toolset": "core.toolset",
    "ask_user": "core.approval",
    "tool": "core.tools",
}

if TYPE_CHECKING:
    from planloop.agent import Agent
    from planloop.core.approval import Approve, Pending, ask_user
    from planloop.core.budget import Budget
    from planloop.core.context import Context
    from planloop.core.event import Event
    from planloop.core.messages import Message
    from planloop.core.results import ToolError, ToolResult
    from planloop.core.run import Run
    from planloop.core.tools import tool
    from planloop.core.toolset import Toolset
    from planloop.models import Model
    from planloop.routines import Routine
    from planloop.strategies.hooks import Decision, ReAct
    from planloop.trace.store import RunInUse, RunNotFound, Store, StoreError
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
