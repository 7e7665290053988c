"""A shop, a stand-in for a browser, and a way to cut a trace short."""

import json
from contextlib import asynccontextmanager
from dataclasses import replace

from planloop import ToolResult, Toolset, tool
from planloop.core.briefing import Example, ExampleStep
from planloop.core.tools import make_tool
from planloop.core.toolset import Adaptive
from tests.support import PNG


def file_of(run, folder):
    return folder / f"{run.id}.jsonl"


def cut_after(run, folder, kind, nth=1):
    """Leave the trace as a kill just after its nth event of that type would."""
    file = file_of(run, folder)
    lines = file.read_bytes().splitlines(keepends=True)
    last = [n for n, line in enumerate(lines) if json.loads(line)["type"] == kind][nth - 1]
    file.write_bytes(b"".join(lines[: last + 1]))
    return run.id


class Shop:
    def __init__(self):
        self.ordered, self.read = [], []
        self.tools = [self.price, self.order]

    @tool(read_only=True)
    async def price(self, item: str) -> int:
        """An item's price."""
        self.read.append(item)
        return len(item)

    async def order(self, item: str) -> str:
        """Order an item."""
        self.ordered.append(item)
        return f"receipt-{item}"


class Site(Toolset):
    """Like a browser: its state is in memory, and its tools say what they would act on."""

    resumable = False

    def __init__(self):
        super().__init__()
        self.clicked, self.opened, self.version = [], 0, 1

    @asynccontextmanager
    async def open(self, folder):
        self.opened += 1
        yield Page(self)


class Page(Adaptive):
    examples = (Example(task="Log in", steps=[ExampleStep(tool="click")], answer="Logged in."),)

    def __init__(self, site):
        self.site = site
        click = replace(make_tool(self.click), situated=True, propose=self.propose)
        self.tools = [click, self.look]

    def adapt(self, *, reading_window):
        pass

    def observe(self, task):
        text = f"Front page, visit {self.site.opened}."
        return ToolResult(text=text, images=(PNG,), facts={"snapshot": "page"})

    async def propose(self, target, times=1):
        if target == "ghost":
            return ToolResult(text="Nothing matches ghost.", outcome="error")
        value = {"url": "http://shop.test/", "element": target, "page": self.site.version}
        return ToolResult(value, text=f"Click the button {target}.")

    async def click(self, target: str, times: int = 1) -> str:
        """Click."""
        self.site.clicked.append(target)
        return f"Clicked {target}."

    @tool(read_only=True)
    async def look(self) -> dict[str, int]:
        """Look."""
        return {"clicks": len(self.site.clicked)}
