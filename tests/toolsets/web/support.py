"""Sites on loopback, and a fence that keeps these tests from every other host."""

import json
import socket
import sys
import types
from contextlib import ExitStack
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.machinery import ModuleSpec
from urllib.parse import parse_qsl, urlsplit

import pytest

from planloop import Agent
from planloop.toolsets.web import http
from tests.support import Script, serving


@dataclass
class Asked:
    path: str
    query: dict
    headers: object
    body: object


class Site(ThreadingHTTPServer):
    """Answers each path in `routes` with a reply, or with a function from the request to one."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, routes):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.routes, self.asked = routes, []
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"

    def handle_error(self, *args):
        """A client that has had enough hangs up."""


def reply(body="", status=200, **headers):
    kind = "application/json" if isinstance(body, dict) else "text/html"
    body = json.dumps(body) if isinstance(body, dict) else body
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return status, {"content-type": kind} | named, body.encode() if isinstance(body, str) else body


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, size = urlsplit(self.path), int(self.headers.get("content-length", 0))
        body = json.loads(self.rfile.read(size)) if size else None
        asked = Asked(url.path, dict(parse_qsl(url.query)), self.headers, body)
        self.server.asked.append(asked)
        answer = self.server.routes.get(url.path, reply("Gone", 404))
        answer = answer(asked) if callable(answer) else answer
        status, headers, data = answer if isinstance(answer, tuple) else reply(answer)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in [data] if isinstance(data, bytes) else data:
            self.wfile.write(chunk)

    do_POST = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def site():
    with ExitStack() as stack:
        yield lambda routes: stack.enter_context(serving(Site(routes)))


@pytest.fixture(autouse=True)
def fenced(monkeypatch):
    """Only loopback resolves, no engine is set up, and the real ddgs cannot be imported."""
    real = socket.getaddrinfo

    def loopback_only(host, *args, **options):
        if host not in ("127.0.0.1", "localhost", "127.1", "2130706433", "0x7f000001"):
            raise socket.gaierror(f"a test asked for {host}")
        return real(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setattr(http, "FIRST_WAIT", 0.001)
    monkeypatch.setitem(sys.modules, "ddgs", None)
    for name in ("SEARXNG_URL", "BRAVE_API_KEY", "TAVILY_API_KEY", "PLANLOOP_CONTACT"):
        monkeypatch.delenv(name, raising=False)
    for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.delenv(name, raising=False)


class DDGSException(Exception):
    pass


def stub_ddgs(monkeypatch, text):
    module, exceptions = types.ModuleType("ddgs"), types.ModuleType("ddgs.exceptions")
    module.__spec__ = ModuleSpec("ddgs", None)
    module.DDGS = lambda timeout: types.SimpleNamespace(text=text)
    exceptions.DDGSException = DDGSException
    monkeypatch.setitem(sys.modules, "ddgs", module)
    monkeypatch.setitem(sys.modules, "ddgs.exceptions", exceptions)


def searx(*results, failing=()):
    return {"results": list(results), "unresponsive_engines": list(failing), "number_of_results": 0}


def use(toolset, *calls, together=False):
    """The results of (tool, argument) calls, made in one run."""
    results = []

    async def strategy(ctx, task):
        def call(name, given):
            return ctx.call(name, {ctx.tools[name].parameters["required"][0]: given})

        if together:
            results.extend(await ctx.gather(*(call(*one) for one in calls)))
        else:
            results.extend([await call(*one) for one in calls])

    run = Agent(Script(), tools=[toolset], strategy=strategy).run("Use it")
    assert run.status == "finished", run.reason
    return results


def search(toolset, query="outage"):
    return use(toolset, ("search", query))[0]


def read(toolset, source):
    return use(toolset, ("read", source))[0]
