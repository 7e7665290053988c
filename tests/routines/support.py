"""A fleet with an API, and ways to get a routine."""

from planloop import Agent, Routine, ToolError, tool
from tests.support import Script, act

RESIZE = """\
format: 2
task: Resize the server of ${customer} to ${size}
inputs:
  customer: Alder
  size: large
program: |
  found = pick(find(name=customer), where={"name": customer})
  resize(server_id=found["server"]["id"], size=size)
  server(found["server"]["id"], _gives={"part": "size", "equals": size})
"""
RESIZE_1 = """\
format: 1
task: Resize the server of ${customer} to ${size}
inputs:
  customer: Alder
  size: large
steps:
  - tool: find
    args:
      name: ${customer}
  - tool: pick
    args:
      source: '#E1'
      where:
        name: ${customer}
  - tool: resize
    args:
      server_id: '#E2[server][id]'
      size: ${size}
  - tool: server
    args:
      server_id: '#E2[server][id]'
    leaves:
      result: {part: size, equals: '${size}'}
"""


class Fleet:
    """Its search also finds names that only look alike, and lists those first."""

    def __init__(self, *more):
        names = ["Alder Europe", "Alder", "Birch", "Cedar Two", "Cedar", "Elm Street", *more]
        self.ids = {name: 4100 + number for number, name in enumerate(names)}
        self.sizes = dict.fromkeys(self.ids.values(), "small")
        self.changes = []
        self.tools = [self.find, self.resize, self.server]

    @tool(read_only=True)
    async def find(self, name: str) -> list[dict]:
        """Search the customers."""
        return [{"name": n, "server": {"id": i}} for n, i in self.ids.items() if name in n]

    async def resize(self, server_id: int, size: str) -> None:
        """Resize a server."""
        if size == "huge":
            raise ToolError("There is no such size.")
        self.sizes[server_id] = size
        self.changes.append(next(n for n, i in self.ids.items() if i == server_id))

    @tool(read_only=True)
    async def server(self, server_id: int) -> dict:
        """Look at a server."""
        return {"id": server_id, "size": self.sizes[server_id]}


def react(task, tools, *calls, **options):
    """A run in which the model makes these calls, each a name and its arguments."""
    model = Script(*(act(name, **args) for name, args in calls), "Final Answer: Done.")
    run = Agent(model, tools=tools, strategy="react").run(task, **options)
    assert run.status == "finished", run.reason
    return run


def loaded(folder, text=RESIZE):
    (folder / "routine.yaml").write_text(text, "utf-8")
    return Routine.load(folder / "routine.yaml")


def rows_for(*names, size="large"):
    return [{"customer": name, "size": size} for name in names]
