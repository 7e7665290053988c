"""A runtime for LLM agents that calls the model only when it must."""

from planloop._version import VERSION as __version__  # noqa: F401
from planloop.agent import Agent
from planloop.core.budget import Budget
from planloop.core.events import Event
from planloop.core.interface import Context
from planloop.core.messages import Message
from planloop.core.results import ToolResult
from planloop.core.run import Run
from planloop.core.tools import tool
from planloop.core.toolset import Toolset
from planloop.models import Model
from planloop.strategies.hooks import Decision, ReAct

__all__ = [
    "Agent",
    "Budget",
    "Context",
    "Decision",
    "Event",
    "Message",
    "Model",
    "ReAct",
    "Run",
    "ToolResult",
    "Toolset",
    "tool",
]
