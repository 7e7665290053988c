"""The JSON protocol: each reply is one object, held to a schema where the model allows it."""

from collections.abc import Mapping, Sequence

from planloop.core.briefing import ExampleStep
from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.tools import Tool
from planloop.strategies.protocols.base import (
    NAME_KEYS,
    Move,
    WrittenProtocol,
    decide,
    final,
    split_call,
)
from planloop.strategies.replies import unfenced
from planloop.util.lenient_json import Unreadable, read_value
from planloop.util.schemas import closed_object
from planloop.util.values import JsonObject, dump


class JsonProtocol(WrittenProtocol):
    def form(self, thought: str | None) -> str:
        first, last = (f'"thought": "{text}", ' if thought else "" for text in (thought, "why"))
        return (
            "Reply with one JSON object. To call a tool:\n"
            f'{{{first}"action": {{"tool": "its name", "args": {{...}}}}}}\n'
            "When you have the answer:\n"
            f'{{{last}"action": {{"answer": "the answer"}}}}'
        )

    def write_call(self, call: ExampleStep) -> str:
        thought = {"thought": call.thought} if call.thought else {}
        return dump(thought | {"action": {"tool": call.tool, "args": call.args}})

    def write_answer(self, answer: str, *, thinks: bool) -> str:
        thought = {"thought": "I have the answer."} if thinks else {}
        return dump(thought | {"action": {"answer": answer}})

    def request(self, ctx: Context, history: Sequence[Message]) -> Request:
        window, output = ctx.window, ctx.briefing.output
        tools = [*ctx.tools.values(), *([window.tool] if window.has_cut else [])]
        actions = [closed_object({"tool": {"const": t.name}, "args": t.parameters}) for t in tools]
        actions.append(closed_object({"answer": output.schema if output else {"type": "string"}}))
        thought: JsonObject = (
            {"thought": {"type": "string", "maxLength": 300}} if ctx.briefing.thought else {}
        )
        # The choice sits below the root, where OpenAI allows `anyOf`.
        schema = closed_object(thought | {"action": {"anyOf": actions}})
        return Request(messages=history, schema=schema)

    def parse(self, text: str, tools: Mapping[str, Tool]) -> Move:
        text = unfenced(text)
        if "{" not in text:
            raise Unreadable("it is not a JSON object")
        start = text.index("{")
        found, end = read_value(text, start)
        if text[:start].rpartition("\n")[2].strip() and "{" in text[end:]:
            raise Unreadable("it holds more than one JSON object")
        action = found["action"] if isinstance(found.get("action"), dict) else found
        if not any(isinstance(action.get(key), str | dict) for key in NAME_KEYS):
            for key in ("answer", "final_answer"):
                if key in action:
                    return final({"answer": action[key]})
        return decide(*split_call(found), tools)
