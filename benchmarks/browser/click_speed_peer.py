"""browser-use's side of click_speed.py. Takes the job as JSON, and prints each click's seconds."""

import asyncio
import json
import sys
import time

from browser_use import BrowserSession, Tools


async def clicks(url: str, todos: list[str], ticked: str, chromium: str, args: list[str]) -> list:
    session = BrowserSession(
        executable_path=chromium,
        headless=True,
        args=args,
        chromium_sandbox=False,  # as in Playwright
        enable_default_extensions=False,
        highlight_elements=False,  # decoration, which would only slow it
    )
    tools = Tools()

    async def act(name: str, **arguments: object) -> None:
        result = await getattr(tools, name)(browser_session=session, **arguments)
        if result.error:
            raise RuntimeError(f"{name}: {result.error}")

    async def observe() -> dict:
        state = await session.get_browser_state_summary(include_screenshot=False)
        state.dom_state.llm_representation()
        return state.dom_state.selector_map

    def indexes(elements: dict, attribute: str, value: str) -> list[int]:
        return [n for n, node in elements.items() if node.attributes.get(attribute) == value]

    await session.start()
    try:
        await act("navigate", url=url)
        for todo in todos:
            await act("input", index=indexes(await observe(), "id", "new-todo")[0], text=todo)
            await act("send_keys", keys="Enter")
        elements, seconds = await observe(), []
        for row in range(len(todos)):
            index = indexes(elements, "class", "toggle")[row]
            started = time.perf_counter()
            await act("click", index=index)
            elements = await observe()
            seconds.append(time.perf_counter() - started)
        page = await session.must_get_current_page()
        if int(await page.evaluate(f"() => {ticked}")) != len(todos):
            raise RuntimeError("browser-use did not tick every todo")
        return seconds
    finally:
        await session.kill()


if __name__ == "__main__":
    print(json.dumps(asyncio.run(clicks(**json.loads(sys.argv[1])))))
