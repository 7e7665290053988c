"""A server's resources and prompts, as tools that read them."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp import Client, types

from planloop.core.results import ToolResult
from planloop.toolsets.mcp.connection import Asking, every_page, read_blocks
from planloop.util.values import JsonObject

#: Makes a read on the server.
Ask = Callable[[Asking], Awaitable[ToolResult]]


def resource_functions(ask: Ask) -> list[Callable[..., Any]]:
    async def resources() -> ToolResult:
        """List this server's resources. Fill in the braces of a URI that has them."""
        return await ask(lambda client: _listed(client, "resources", "resource_templates"))

    async def read_resource(uri: str) -> ToolResult:
        """Read one of this server's resources."""

        async def read(client: Client) -> ToolResult:
            contents = (await client.read_resource(uri)).contents
            return read_blocks([types.EmbeddedResource(resource=one) for one in contents])

        return await ask(read)

    return [resources, read_resource]


def prompt_functions(ask: Ask) -> list[Callable[..., Any]]:
    async def prompts() -> ToolResult:
        """List the prompts that this server offers, with their arguments."""
        return await ask(lambda client: _listed(client, "prompts"))

    async def get_prompt(name: str, arguments: dict[str, str] | None = None) -> ToolResult:
        """The text of one of this server's prompts."""

        async def get(client: Client) -> ToolResult:
            messages = (await client.get_prompt(name, arguments)).messages
            return read_blocks([message.content for message in messages])

        return await ask(get)

    return [prompts, get_prompt]


async def _listed(client: Client, *kinds: str) -> ToolResult:
    found: list[JsonObject] = []
    shown = {"uri", "uri_template", "name", "description", "mime_type", "arguments"}
    for kind in kinds:
        for item in await every_page(client, kind):
            fields = item.model_dump(mode="json", include=shown, exclude_none=True)
            found.append({name.removesuffix("_template"): one for name, one in fields.items()})
    return ToolResult(found)
