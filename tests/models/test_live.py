"""The three APIs against real servers: llama.cpp's, and a vendor's if the user opts in."""

import json
import os

import pytest

from planloop import Agent, Budget, Message, Model, tool
from planloop.core.messages import ToolCall
from planloop.core.model import ContextFull, ModelError
from planloop.core.tools import make_tool
from planloop.models.spec import resolve
from tests.models.wire import APIS, HELLO, ask
from tests.support import PNG, TINY

TASK = "In which harbour is the Petrel moored?"
MOORED = {
    "type": "object",
    "properties": {"moored": {"type": "boolean"}},
    "required": ["moored"],
    "additionalProperties": False,
}
_CAPS = {"chat": "max_tokens", "responses": "max_output_tokens", "anthropic": "max_tokens"}


@tool(read_only=True)
def harbour(ship: str) -> str:
    """The harbour where a ship is moored."""
    return "Askvik"


def llama(api, cap, source=TINY):
    from planloop.models.local import _server_for

    server = _server_for(source)
    base = server.url.removesuffix("/chat/completions")
    params = {"temperature": 0, _CAPS[api]: cap}
    return Model(f"{api}:m@{base}", api_key=server.key, params=params, small=True)


@pytest.mark.real_model
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("api", APIS)
class TestLlamaCpp:
    @pytest.mark.slow
    def test_a_tool_task(self, api):
        options = {"strategy": "react", "protocol": "json", "budget": Budget(llm_calls=3)}
        run = Agent(llama(api, 60, source=None), tools=[harbour], **options).run(TASK)
        assert "Askvik" in str(run.answer), run.reason
        assert run.usage.tool_calls >= 1
        assert run.usage.input_tokens > run.usage.output_tokens > 0

    def test_a_streamed_reply_to_a_history_of_native_calls(self, api):
        call = Message("assistant", "Hm.", tool_calls=(ToolCall("c1", "harbour", {"ship": "P"}),))
        history, pieces = [*HELLO, call, Message("tool", "Askvik", tool_call_id="c1")], []
        reply = ask(llama(api, 4), history, on_text=lambda _, piece: pieces.append(piece))
        assert len(pieces) > 1
        assert "".join(pieces) == reply.message.content
        assert reply.input_tokens > reply.output_tokens > 0

    def test_dropped_tools_a_full_context_and_an_image_are_each_named(self, api, bench):
        model, warnings = llama(api, 1), []
        ask(model, HELLO, warnings.append, tools=list(map(make_tool, bench.tools * 3)))
        assert "protocol text" in warnings[0]
        with pytest.raises(ContextFull):
            ask(model, [Message("user", "word " * 9000)])
        with pytest.raises(ModelError, match="cannot take images"):
            ask(model, [Message("user", "Look.", images=(PNG,))])


@pytest.mark.real_model
@pytest.mark.timeout(1800)
def test_llama_cpp_holds_a_reply_to_its_schema():
    """It does so only for Chat Completions: its other two APIs pass over the schema."""

    async def asking(ctx, task):
        return (await ctx.ask(task, schema=MOORED)).content

    run = Agent(llama("chat", 20), strategy=asking).run(TASK)
    assert json.loads(run.answer) in ({"moored": True}, {"moored": False})


@pytest.mark.parametrize("name", os.environ.get("PLANLOOP_TEST_MODELS", "").split() or [None])
def test_a_hosted_model(name):
    if name is None:
        pytest.skip("set PLANLOOP_TEST_MODELS to model strings whose keys you have")
    try:
        model = Model(name)
        resolve(model)[0].require_ready()
    except ValueError as missing_key:
        pytest.skip(str(missing_key))
    run = Agent(model, tools=[harbour], strategy="react", budget=Budget(llm_calls=4)).run(TASK)
    assert "Askvik" in str(run.answer), run.reason
    assert run.usage.input_tokens > 0
    pieces = []
    reply = ask(model, on_text=lambda _, piece: pieces.append(piece))
    assert "".join(pieces).endswith(reply.message.content)
    assert reply.output_tokens > 0
