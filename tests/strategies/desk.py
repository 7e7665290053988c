"""A small world for plans to act on."""

from planloop import Agent, ToolError, tool
from tests.support import Script, step

RESIZE = step("resize", server="web", size=8)
BROKEN = step("size", server="www")


class Desk:
    def __init__(self):
        self.log = []
        self.sizes = {"web": 2, "db": 4}
        self.tools = [self.ticket, self.size, self.find, self.resize, self.notify]

    @tool(read_only=True)
    def ticket(self, id: str) -> dict | None:
        self.log.append(f"ticket {id}")
        statuses = {"T1": "Approved", "T2": "rejected", "T3": None}
        return statuses[id] and {"status": statuses[id], "server": "web"}

    @tool(read_only=True)
    def size(self, server: str) -> int:
        self.log.append(f"size {server}")
        return self.sizes[server]

    @tool(read_only=True)
    def find(self, text: str) -> str:
        self.log.append(f"find {text}")
        return {"site": "web", "notes": "The site runs on web, since May."}.get(text, "")

    def resize(self, server: str, size: int) -> None:
        if server not in self.sizes:
            raise ToolError(f"There is no {server}.")
        self.log.append(f"resize {server} {size}")
        self.sizes[server] = size

    def notify(self, text: str = "hi") -> None:
        self.log.append(f"notify {text}")

    @property
    def writes(self):
        return [entry for entry in self.log if entry.startswith(("resize", "notify"))]

    def run(self, *replies, strategy="plan-execute", **options):
        self.model = Script(*replies)
        run = Agent(self.model, tools=self.tools, strategy=strategy).run("the task", **options)
        assert not self.model.replies, run.reason
        assert run.status != "error", run.reason
        return run
