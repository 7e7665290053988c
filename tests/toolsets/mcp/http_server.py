"""An MCP server over streamable HTTP on loopback. It prints its port, and wants a key.

With the argument `sessions`, it speaks only the earlier protocol, which has them.
"""

import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel
from starlette.responses import Response

server = MCPServer("shapes")


class Box(BaseModel):
    width: int
    height: int


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def area(box: Box) -> int:
    """The area of a box."""
    return box.width * box.height


@server.tool()
def die() -> None:
    os._exit(1)


@server.tool()
def end_session() -> None:
    ending.append(True)


ending = []
inner = server.streamable_http_app()


async def app(scope, receive, send):
    headers, handler = dict(scope.get("headers", ())), inner
    if scope["type"] == "http" and headers.get(b"authorization") != b"Bearer sesame":
        handler = Response(status_code=401)
    elif "sessions" in sys.argv and headers.get(b"mcp-method") == b"server/discover":
        handler = Response(status_code=400)
    elif ending and b"mcp-session-id" in headers:
        handler = Response(status_code=404)
    else:
        ending.clear()
    await handler(scope, receive, send)


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
