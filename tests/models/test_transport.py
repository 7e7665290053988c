"""Streams, faults and limits, in all three APIs."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat

import pytest

from planloop import Agent, Message, Model
from planloop.core.model import ContextFull, ModelError
from planloop.models import transport
from planloop.models.transport import EventStream
from planloop.util.threads import Slots
from tests.models.wire import APIS, KEY, ask, events_of, react, says, send, spec, sse
from tests.support import completion, serving

every_api = pytest.mark.parametrize("api", APIS)


def ignore(offset, piece):
    pass


def frames(api, said):
    return [f"data: {json.dumps(event)}\n\n".encode() for event in events_of(api, says(api, said))]


def error(status, said, **more):
    return {"status": status, "body": {"error": {"message": said} | more}}


class Trickling(ThreadingHTTPServer):
    """Writes each chunk that `chunks()` yields, as it comes."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, chunks, kind):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.chunks, self.kind = chunks, kind


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        with suppress(ConnectionError):
            self.wfile.write(
                f"HTTP/1.0 200 OK\r\ncontent-type: {self.server.kind}\r\n\r\n".encode()
            )
            for chunk in self.server.chunks():
                self.wfile.write(chunk)


@pytest.fixture
def trickle(monkeypatch):
    monkeypatch.setattr(transport, "FIRST_WAIT", 0.001)
    with ExitStack() as stack:
        yield lambda chunks, kind="text/event-stream": stack.enter_context(
            serving(Trickling(chunks, kind))
        )


@pytest.fixture
def ended():
    """An event that a handler can wait on until its test is over."""
    event = threading.Event()
    yield event
    event.set()


@every_api
def test_text_is_given_before_the_reply_ends(trickle, api):
    heard, pieces = threading.Event(), []

    def chunks():
        *first, last = frames(api, "naïve 🙂")
        yield from first
        if heard.wait(30):
            yield last

    def on_text(offset, piece):
        pieces.append((offset, piece))
        heard.set()

    reply = ask(spec(api, trickle(chunks)), on_text=on_text)
    assert pieces == [(0, "naï"), (3, "ve 🙂")]
    assert (reply.message.content, reply.input_tokens, reply.output_tokens) == ("naïve 🙂", 300, 10)


@every_api
def test_a_retry_starts_its_text_again_even_if_it_is_not_streamed(serve, api):
    broken, pieces = sse(*events_of(api, says(api, "abcd"))[:-3]), []
    broken["sse"] += [json.dumps({"error": {"message": "Busy"}})]
    ask(spec(api, serve(broken, says(api, "whole"))), on_text=lambda *p: pieces.append(p))
    assert (pieces[0], pieces[-1]) == ((0, "ab"), (0, "whole"))


@pytest.mark.parametrize("size", [1, 2, 7, 1000])
def test_events_are_read_wherever_the_chunks_break(size):
    data = "\ufeffdata: é\r\n\r\n: ping\n\nevent: e\ndata:a\ndata: b\u2028c\n\ndata: last".encode()
    stream = EventStream()
    found = [e for at in range(0, len(data), size) for e in stream.feed(data[at : at + size])]
    assert found + stream.close() == ["é", "a\nb\u2028c", "last"]


@every_api
def test_a_finished_stream_that_stays_open_is_not_waited_for(trickle, ended, api):
    def chunks():
        yield from frames(api, "hi")
        yield b"data: [DONE]\n\n" if api == "chat" else b""
        ended.wait()

    assert ask(spec(api, trickle(chunks)), on_text=ignore).message.content == "hi"


def test_a_stream_that_stalls_is_cut_off_and_tried_again(trickle, ended, monkeypatch):
    def chunks():
        yield frames("chat", "hi")[0]
        ended.wait()

    monkeypatch.setattr(transport, "STALL_SECONDS", 0.1)
    with pytest.raises(ModelError, match=r"stalled .* 4 times"):
        ask(spec("chat", trickle(chunks)), on_text=ignore)


@pytest.mark.parametrize(("limit", "on_text"), [("STREAM", ignore), ("REQUEST", None)])
def test_a_reply_that_never_ends_is_cut_off(trickle, ended, monkeypatch, limit, on_text):
    def chunks():
        while not ended.wait(0.01):
            yield b": still here\n\n"

    monkeypatch.setattr(transport, f"{limit}_SECONDS", 0.3)
    with pytest.raises(ModelError, match="did not finish"):
        ask(spec("chat", trickle(chunks)), on_text=on_text)


@pytest.mark.parametrize("kind", ["text/event-stream", "application/json"])
def test_an_enormous_reply_is_cut_off(trickle, kind):
    run = react(spec("chat", trickle(lambda: repeat(b"x" * 1_000_000), kind)))
    assert run.status == "error"
    assert "bytes long" in run.reason


@pytest.mark.parametrize(
    "fault",
    [
        error(400, "Too much", code="context_length_exceeded"),
        error(400, "Your input exceeds the context window of this model."),
        error(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        error(400, "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000"),
        error(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
        error(400, "request (9000 tokens) exceeds the available context size (8192 tokens)"),
        error(500, "Context size has been exceeded."),
        error(400, "This model's maximum context length is 4096 tokens. However, you requested"),
        error(400, "The decoder prompt (length 9) is longer than the maximum model length of 8."),
        error(413, "Request too large"),
        sse({"type": "error", "code": "context_length_exceeded", "message": KEY}),
    ],
)
def test_too_long_a_prompt_is_a_full_context_and_is_not_retried(serve, fault):
    server = serve(fault)
    with pytest.raises(ContextFull, match="context") as raised:
        ask(Model(server.model, api_key=KEY))
    assert len(server.requests) == 1
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (error(500, "image input is not supported - hint: provide the mmproj"), "take images"),
        (error(400, "image_url is only supported by certain models."), "take images"),
        (error(400, "unknown variant `image_url`, expected `text`"), "take images"),
        (error(404, "No endpoints found that support image input"), "take images"),
        (error(400, "m is not a multimodal model"), "take images"),
        (error(400, "You uploaded an unsupported image."), "rejected"),
        (error(400, "m does not support tools"), "protocol text"),
        (error(400, "Not valid", details=[{"reason": "API_KEY_INVALID"}]), "API key"),
        (error(200, "No", type="authentication_error"), "API key"),
        (error(429, "Spent", details=[{"quotaId": "RequestsPerDay"}]), "quota"),
    ],
)
def test_a_lasting_fault_is_named_at_once(serve, fault, cause):
    server = serve(fault)
    with pytest.raises(ModelError, match=cause):
        ask(server.model)
    assert len(server.requests) == 1


def test_a_rate_limit_that_speaks_of_length_is_waited_out(serve):
    server = serve(error(429, "The prompt is too long for this minute's tokens"), "hi")
    assert ask(server.model).message.content == "hi"


@every_api
def test_no_key_is_in_the_trace_the_log_or_the_reason(serve, tmp_path, caplog, api):
    server = serve(error(500, f"{'.' * 280} {KEY} in-the-query"), error(401, f"{KEY} in-the-query"))
    model = Model(f"{spec(api, server)}?key=in-the-query", api_key=KEY)
    with caplog.at_level("DEBUG"):
        run = react(model, store=tmp_path)
    seen = f"{(tmp_path / f'{run.id}.jsonl').read_text()}{caplog.text}{run.reason}{model!r}"
    assert server.paths[0].endswith("?key=in-the-query")
    assert "API key" in run.reason
    assert KEY[:12] not in seen
    assert "in-the-query" not in seen


def test_a_reply_to_a_trimmed_prompt_is_not_used(serve):
    server = serve(completion("hi", usage=(4096, 1)))
    with pytest.raises(ContextFull, match="context_tokens"):
        ask(server.model, [Message("user", "word " * 6000)])


@pytest.mark.parametrize(("tokens", "warned"), [(10, True), (7000, False), (0, False)])
def test_a_count_that_no_window_explains_draws_a_warning(serve, tokens, warned):
    server, warnings = serve(completion("hi", usage=(tokens, 1))), []
    ask(server.model, [Message("user", "word " * 6000)], warnings.append)
    assert any("context_tokens" in warning for warning in warnings) == warned


def test_the_limit_on_requests_holds_across_event_loops(trickle):
    inside, counts, pair = [], [], threading.Barrier(2, timeout=30)

    def chunks():
        inside.append(1)
        pair.wait()
        time.sleep(0.02)
        counts.append(len(inside))
        inside.pop()
        yield from frames("chat", "hi")

    agent = Agent(Model(spec("chat", trickle(chunks)), concurrency=2), strategy="react")

    async def two_runs():
        return [run.answer for run in await asyncio.gather(agent.arun("a"), agent.arun("b"))]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: asyncio.run(two_runs()), range(3))) == [["hi", "hi"]] * 3
    assert max(counts) == 2


async def test_by_default_200_requests_are_in_flight_at_once(trickle):
    everyone = threading.Barrier(200, timeout=60)

    def chunks():
        everyone.wait()
        yield from frames("chat", "hi")

    model = Model(spec("chat", trickle(chunks)))
    replies = await asyncio.gather(*(send(model) for _ in range(200)))
    assert {reply.message.content for reply in replies} == {"hi"}


@pytest.mark.parametrize("cancelled_first", [True, False])
async def test_a_cancelled_wait_loses_no_slot(cancelled_first):
    slots = Slots(1)
    async with slots:
        waiter = asyncio.create_task(slots.__aenter__())
        await asyncio.sleep(0)
        if cancelled_first:
            waiter.cancel()
            await asyncio.wait([waiter])
    waiter.cancel()
    await asyncio.wait([waiter])
    async with asyncio.timeout(10), slots:
        assert waiter.cancelled()


async def test_the_limit_holds_for_a_function_too():
    inside = []

    async def count(messages):
        inside.append(1)
        await asyncio.sleep(0.01)
        most = len(inside)
        inside.pop()
        return str(most)

    model = Model(count, concurrency=1)
    replies = await asyncio.gather(send(model), send(model))
    assert [reply.message.content for reply in replies] == ["1", "1"]
