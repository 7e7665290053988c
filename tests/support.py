"""Scripted models, sample tools and a loopback server, shared by the tests."""

import json
import textwrap
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from planloop import tool
from planloop.core.tools import make_tool

ROOT = Path(__file__).parent.parent
#: A real model for tests that need no skill of it. It is ten times as quick as the default one.
TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(64))


def cases(name):
    lines = (ROOT / "tests" / "cases" / name).read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


class Script:
    """A model that gives these replies in order, and keeps the prompts."""

    def __init__(self, *replies):
        self.replies = list(replies)
        self.prompts = []

    async def __call__(self, messages):
        self.prompts.append(messages)
        return self.replies.pop(0)

    def last(self, index=-1):
        """The last message of a prompt."""
        return self.prompts[index][-1].content


def act(name, /, **args):
    return f"Action: {name}\nAction Input: {json.dumps(args)}"


def step(name, /, *, for_each=None, expect=None, **args):
    extras = {"for_each": for_each, "expect": expect}
    return {"tool": name, "args": args} | {k: v for k, v in extras.items() if v is not None}


def plan(*steps, start=1):
    return json.dumps([{"id": f"E{n}"} | one for n, one in enumerate(steps, start)])


def program(source):
    return f"```python\n{textwrap.dedent(source).strip()}\n```"


def events(run, kind):
    return [event for event in run.trace if event.type == kind]


class Bench:
    """The four tools that the cases assume. It logs each call that runs."""

    def __init__(self):
        self.calls = []
        self.tools = [self.search, self.add, self.write_file, self.now]
        self.by_name = {made.name: made for made in map(make_tool, self.tools)}

    def _log(self, name, **args):
        self.calls.append({"tool": name, "args": args})

    @tool(read_only=True)
    def search(self, query: str) -> str:
        """Search the index."""
        self._log("search", query=query)
        return "result for " + query

    @tool(read_only=True)
    async def add(self, a: int, b: int) -> int:
        """Add two numbers."""
        self._log("add", a=a, b=b)
        return a + b

    def write_file(self, path: str, content: str) -> None:
        """Write a file."""
        self._log("write_file", path=path, content=content)

    @tool(read_only=True)
    def now(self) -> str:
        """The time."""
        self._log("now")
        return "noon"


def completion(content=None, *, calls=(), finish="stop", usage=(300, 10)):
    """A Chat Completions reply. `calls` holds (name, arguments) pairs."""
    message = {"role": "assistant", "content": content}
    if calls:
        message["tool_calls"] = [
            {"id": f"c{n}", "type": "function", "function": {"name": k, "arguments": json.dumps(v)}}
            for n, (k, v) in enumerate(calls)
        ]
    body = {"choices": [{"index": 0, "message": message, "finish_reason": finish}]}
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return {"body": body}


class ChatServer(ThreadingHTTPServer):
    """Gives these replies in order, then the last one for ever. Text stands for a completion."""

    daemon_threads = True

    def __init__(self, replies):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies = [completion(r) if isinstance(r, str) else r for r in replies]
        self.requests, self.headers, self.times, self.paths = [], [], [], []
        self.model = f"chat:m@http://127.0.0.1:{self.server_port}/v1"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        server.headers.append(self.headers)
        server.times.append(time.monotonic())
        server.paths.append(self.path)
        reply = server.replies.pop(0) if len(server.replies) > 1 else server.replies[0]
        if reply.get("hang_up"):
            return
        body = reply.get("body")
        if "sse" in reply:
            body = "".join(f"data: {data}\n\n" for data in reply["sse"])
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(reply.get("status", 200))
        for name, value in (
            {"content-type": "application/json"} | reply.get("headers", {})
        ).items():
            self.send_header(name, value)
        self.send_header("content-length", len(data))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
