"""What a trace's events are called under OpenTelemetry's GenAI semantic conventions."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from planloop.core.event import Event
from planloop.trace import events
from planloop.trace.index import ToolUse, error_kind_of
from planloop.util.values import Json, JsonObject, as_text, dump

_PROVIDERS = {"gemini": "gcp.gemini", "chat": "openai", "responses": "openai", "local": "llama.cpp"}
_SAMPLING = ("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "seed")
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# The text fields of a decision that hold planloop's own words, and never a model's or a tool's.
_OWN_WORDS = ("step", "state", "status", "decision", "by", "choice")
_PLACES = ("number", "program", "line")


def agent(manifest: events.RunStarted) -> JsonObject:
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": manifest.first_turn}


def run(manifest: events.RunStarted, model: str) -> JsonObject:
    own = {"planloop.run.id": manifest.id, "planloop.strategy": manifest.strategy}
    return agent(manifest) | _model(model) | own


def ending(end: events.RunEnded) -> JsonObject:
    return {"planloop.status": end.status, "planloop.verdict": end.verdict}


def request(event: events.ModelRequested, manifest: events.RunStarted) -> JsonObject:
    # The trace does not hold the parameters of a sub-agent's model.
    params = manifest.params if event.model == manifest.model else {}
    numbers = {name: value for name, value in params.items() if isinstance(value, int | float)}
    caps = [event.max_tokens, *(numbers.get(name) for name in _CAPS)]
    return {
        **agent(manifest),
        **_model(event.model),
        **{f"gen_ai.request.{name}": numbers.get(name) for name in _SAMPLING},
        "gen_ai.operation.name": "chat",
        "gen_ai.request.max_tokens": min(filter(None, caps), default=None),
        "gen_ai.output.type": "json" if event.schema else None,
        "planloop.purpose": event.purpose,
        "planloop.path": event.path,
    }


def _model(spec: str) -> JsonObject:
    kind, _, rest = spec.partition(":")
    name, *address = re.split("@(?=https?://)", rest, maxsplit=1)
    found = {
        "gen_ai.provider.name": _PROVIDERS.get(kind, kind),
        "gen_ai.request.model": name or kind,
    }
    if not address:
        return found
    url = urlsplit(address[0])
    port = url.port or (443 if url.scheme == "https" else 80)
    return found | {"server.address": url.hostname, "server.port": port}


def usage(replies: Sequence[events.ModelReplied]) -> JsonObject:
    """The totals. One that a provider did not report is left out."""

    def total(field: str) -> Json:
        figures = [getattr(reply, field) for reply in replies]
        return None if None in figures else sum(figures)

    return {
        "gen_ai.usage.input_tokens": total("input_tokens"),
        "gen_ai.usage.cache_read.input_tokens": total("cached_tokens"),
        "gen_ai.usage.output_tokens": total("output_tokens"),
        "planloop.usd": total("usd"),
    }


def tool_call(event: events.ToolCalled, name: str) -> JsonObject:
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.type": "function",
        "planloop.read_only": event.read_only,
        "planloop.step": event.step,
        "planloop.program": event.program,
        "planloop.line": event.line,
        "planloop.path": event.path,
    }


def tool_result(call: ToolUse) -> JsonObject:
    outcome = call.answer.outcome if call.answer else "cut_short"
    return {"planloop.outcome": outcome, "planloop.effect": call.effect}


def error_type(result: events.ToolReturned) -> str | None:
    """A tool may give any text as its kind, and the conventions want few values and no content."""
    kind = error_kind_of(result)
    return kind if kind is None or is_name(kind) else "_OTHER"


def is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[\w.-]{1,64}", text, re.ASCII))


def decision(event: Event, *, with_content: bool) -> JsonObject:
    """The attributes of a span event, for a program, a plan, an approval or the like."""
    if isinstance(event, events.Sampled):
        slept = event.value if event.source == "sleep" else None
        return sendable({"planloop.source": event.source, "planloop.seconds": slept})
    shown = {}
    for name, value in event.data.items():
        if isinstance(value, bool) or name in _PLACES or name in _OWN_WORDS:
            shown[f"planloop.{name}"] = value
        elif with_content and value is not None:
            shown[f"planloop.{name}"] = as_text(value)
    return sendable(shown)


def message(record: JsonObject) -> JsonObject:
    """A message in the conventions' form. Images stay out: collectors refuse large spans."""
    text, parts = record["content"], []
    if record["role"] == "tool":
        call_id = record.get("tool_call_id")
        parts.append({"type": "tool_call_response", "id": call_id, "response": text})
    elif text:
        parts.append({"type": "text", "content": text})
    for call in record.get("tool_calls", ()):
        parts.append(
            {"type": "tool_call"} | {key: call[key] for key in ("id", "name", "arguments")}
        )
    return {"role": record["role"], "parts": parts}


def output(reply: JsonObject) -> str:
    return dump([message(reply) | {"finish_reason": finish_reason(reply)}])


def finish_reason(reply: JsonObject) -> str:
    if reply.get("cut_off"):
        return "length"
    return "tool_call" if reply.get("tool_calls") else "stop"


def definitions(tools: Sequence[JsonObject]) -> str:
    keys = ("name", "description", "parameters")
    return dump([{"type": "function"} | {key: tool[key] for key in keys} for tool in tools])


def sendable(attributes: JsonObject) -> JsonObject:
    known = {name: value for name, value in attributes.items() if value is not None}
    return {name: clean(v) if isinstance(v, str) else v for name, v in known.items()}


def clean(text: str) -> str:
    """A lone surrogate has no UTF-8 form, and would cost an exporter its whole batch."""
    return text.encode("utf-8", "backslashreplace").decode()
