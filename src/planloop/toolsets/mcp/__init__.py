"""The tools of a Model Context Protocol server.

`address` says where it is, `connection` speaks to it, and `tools` describes what it lists.
"""

from planloop.toolsets.mcp.toolset import MCP

__all__ = ["MCP"]
