"""A server with instructions, resources, prompts and tools that change.

With the argument `oauth` it is on HTTP, is its own authorisation server, and prints its port.
"""

import socket
import sys
from urllib.parse import urlencode

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import CallToolResult, TextContent
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

server = MCPServer("depot", instructions="Weights are in grams.")


@server.resource("depot://rules")
def rules() -> str:
    return "No parcel over 9000."


@server.resource("depot://parcels/{number}")
def parcel(number: str) -> str:
    return f"Parcel {number} weighs 120."


@server.prompt()
def label(town: str) -> str:
    return f"Write a label for {town}."


@server.tool()
def parcels() -> CallToolResult:
    summary = TextContent(text="3 items")
    return CallToolResult(content=[summary], structured_content={"items": ["p1", "p2", "p3"]})


@server.tool()
async def unlock(ctx: Context) -> str:
    server.add_tool(lambda: "shipped", name="ship")
    await ctx.notify_tools_changed()
    return "unlocked"


async def with_oauth(scope, receive, send):
    request = Request(scope, receive) if scope["type"] == "http" else None
    handler = await _sign_in(request) if request else None
    await (handler or inner)(scope, receive, send)


async def _sign_in(request):
    path, query = request.url.path, request.query_params
    if path.startswith("/.well-known/oauth-protected-resource"):
        return JSONResponse({"resource": f"{base}/mcp", "authorization_servers": [base]})
    if path == "/.well-known/oauth-authorization-server":
        names = {"authorization": "authorize", "token": "token", "registration": "register"}
        ends = {f"{name}_endpoint": f"{base}/{end}" for name, end in names.items()}
        methods = {
            "code_challenge_methods_supported": ["S256"],
            "response_types_supported": ["code"],
        }
        return JSONResponse({"issuer": base} | ends | methods)
    if path == "/register":
        return JSONResponse(await request.json() | {"client_id": "c-1"}, 201)
    if path == "/authorize":
        granted = urlencode({"code": "granted", "state": query["state"]})
        return RedirectResponse(f"{query['redirect_uri']}?{granted}")
    if path == "/token" and b"code_verifier" in await request.body():
        return JSONResponse({"access_token": "token-0123456789", "token_type": "Bearer"})
    if request.headers.get("authorization") != "Bearer token-0123456789":
        return Response(status_code=401, headers={"www-authenticate": "Bearer"})
    return None


if "oauth" in sys.argv:
    inner, listener = server.streamable_http_app(), socket.create_server(("127.0.0.1", 0))
    base = f"http://127.0.0.1:{listener.getsockname()[1]}"
    print(f"{base}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(with_oauth, log_level="critical")).run([listener])
else:
    server.run()
