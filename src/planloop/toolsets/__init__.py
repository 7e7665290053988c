"""Ready-made toolsets."""

from planloop.toolsets.browser import Browser, Grounder
from planloop.toolsets.documents import Documents
from planloop.toolsets.mcp import MCP
from planloop.toolsets.memory import Memory
from planloop.toolsets.screen import Screen
from planloop.toolsets.web import Web
from planloop.toolsets.wikipedia import Wikipedia
from planloop.toolsets.workspace import Workspace

__all__ = [
    "MCP",
    "Browser",
    "Documents",
    "Grounder",
    "Memory",
    "Screen",
    "Web",
    "Wikipedia",
    "Workspace",
]
