"""The tools of a Model Context Protocol server.

`address` says where it is, and `connection` speaks to it, through `process` and `keeper` if it is a
command. `tools` describes what it lists, `arguments` checks a call and `results` reads the reply.
"""

from planloop.toolsets.mcp.toolset import MCP

__all__ = ["MCP"]
