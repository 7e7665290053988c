"""A site on loopback whose pages a test writes, and a way to take browser steps on it."""

import base64
import contextlib
import hashlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from planloop import Agent, Run, ToolResult

OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1 , EXCLUDE localhost"]
# Every click that reaches a page is logged, so that a test can tell that none did.
LOGGER = """<!doctype html><meta charset=utf-8><link rel=icon href=data:,><script>
const hits = []; const hit = (what) => void hits.push(what);</script>"""


@dataclass
class Reply:
    body: str = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


class Site(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, host="127.0.0.1"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://{host}:{self.server_port}"
        self.pages, self.requests = {}, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        page = self.server.pages.get(self.path.partition("?")[0], Reply("Not here", 404))
        page = page(self) if callable(page) else page
        reply = page if isinstance(page, Reply) else Reply(LOGGER + page)
        time.sleep(reply.delay)
        with contextlib.suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in ({"Content-Type": "text/html"} | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body.encode())

    do_POST = do_GET

    def log_message(self, *args):
        pass


def accept_socket(request):
    """Open a WebSocket, and hold it until the page closes it."""
    key = request.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    request.wfile.write(
        b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        b"Sec-WebSocket-Accept: %s\r\n\r\n" % base64.b64encode(hashlib.sha1(key.encode()).digest())
    )
    with contextlib.suppress(ConnectionError):
        while request.connection.recv(4096):
            pass
    return Reply()


def redirect(to):
    return Reply(status=302, headers={"Location": to})


@dataclass
class Visit:
    run: Run
    opening: str
    results: list[ToolResult]
    #: The value of `ask` in the page at the end.
    found: object

    @property
    def last(self):
        return self.results[-1]

    @property
    def outcomes(self):
        return [result.outcome for result in self.results]


def visit(browser, *steps, ask="hits", **options):
    """Each step is a tool's name and its arguments in order, or a function of the last text."""
    seen, found = [], []

    async def strategy(ctx, task):
        seen.append(ToolResult(text=ctx.briefing.snapshot))
        for step in steps:
            name, *values = step(seen[-1].text) if callable(step) else step
            names = ctx.tools[name].parameters.get("properties", {})
            seen.append(await ctx.call(name, dict(zip(names, values, strict=False))))
        return "done"

    def check(run):
        found.append(run.environment(browser).evaluate(ask) if ask else None)
        return True

    agent = Agent(lambda _: "", tools=[browser], strategy=strategy, **options)
    run = agent.run("Take the steps.", check=check)
    # No check is made after a write that timed out.
    late = any(result.error_kind == "timeout" and result.effect == "unknown" for result in seen)
    ended = run.status, run.verdict
    assert ended == ("finished", "pass") or (late and ended == ("finished", "errored")), ended
    return Visit(run, seen[0].text, seen[1:], found[0] if found else None)


def side_by_side(attempt, cases):
    """Each case's result, for cases that spend their time waiting for a clock."""
    with ThreadPoolExecutor(len(cases)) as pool:
        return dict(zip(cases, pool.map(attempt, cases), strict=True))
