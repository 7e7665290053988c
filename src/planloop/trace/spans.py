"""Turns a run's events into OpenTelemetry spans. Importing this imports OpenTelemetry."""

import logging
import os
from collections.abc import Sequence
from contextvars import Token
from dataclasses import dataclass

from opentelemetry import context, trace
from opentelemetry.trace import SpanKind, StatusCode

from planloop._version import VERSION
from planloop.core.addresses import scopes_around
from planloop.core.event import Event
from planloop.core.status import describe
from planloop.trace import conventions, events
from planloop.trace.index import TraceIndex, text_of
from planloop.util.values import JsonObject, as_text, dump

CAPTURE_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_BOOKKEEPING = ("run_start", "opened", "message", "blob", "text", "arguments")

logger = logging.getLogger("planloop")


@dataclass
class _Open:
    span: trace.Span
    #: Makes the span's parent current again.
    token: Token[context.Context] | None


class Spans:
    """Takes events as they happen, in the task that they happen in.

    That lets a call's span be the current one, so that spans made inside a tool nest under it.
    """

    def __init__(self, provider: trace.TracerProvider, earlier: Sequence[Event]) -> None:
        self._tracer = provider.get_tracer("planloop", VERSION)
        wanted = os.environ.get(CAPTURE_VARIABLE, "").strip().lower()
        self._captures = wanted in ("true", "span_only", "span_and_event")
        self._index = TraceIndex()
        self._manifest: events.RunStarted | None = None
        #: The spans that have not ended, by path. The run's own has the empty one.
        self._open: dict[str, _Open] = {}
        #: Sub-agents, by the path of the tool call that each one serves.
        self._agents: dict[str, trace.Span] = {}
        self._replies: list[events.ModelReplied] = []
        self._complained = False
        for event in earlier:
            self._remember(event)

    def take(self, event: Event) -> None:
        try:
            self._remember(event)
            if self._manifest:
                self._follow(event, self._manifest)
        except Exception as error:  # a user's sampler or span processor must not end the run
            if not self._complained:
                logger.warning("A span could not be made: %s", describe(error))
            self._complained = True

    def _remember(self, event: Event) -> None:
        if isinstance(event, events.RunStarted):
            self._manifest = event
        self._index.take(event)

    def _follow(self, event: Event, manifest: events.RunStarted) -> None:
        if "" not in self._open:
            self._start_run(event, manifest)
        match event:
            case events.Opened() if event.path in self._open and event.path:
                self._start_sub_agent(event, manifest)
            case events.ModelRequested():
                self._start_chat(event, manifest)
            case events.ModelReplied():
                self._end_chat(event)
            case events.ModelFailed():
                self._end(event, event.path, {}, "model_error", event.error)
            case events.ToolCalled():
                self._start_tool(event)
            case events.ToolReturned():
                self._end_tool(event)
            case events.RunEnded():
                self._end_run(event)
            case _ if event.type not in _BOOKKEEPING:
                facts = conventions.decision(event, with_content=self._captures)
                self._parent(event.path).add_event(f"planloop.{event.type}", facts, _when(event))

    def _start_run(self, event: Event, manifest: events.RunStarted) -> None:
        attributes = conventions.run(manifest, event.data.get("model", manifest.model))
        if self._captures:
            task = {"role": "user", "content": manifest.task}
            attributes["gen_ai.input.messages"] = dump([conventions.message(task)])
        self._start(event, "", "invoke_agent", attributes)

    def _end_run(self, event: events.RunEnded) -> None:
        attributes = conventions.ending(event) | conventions.usage(self._replies)
        if self._captures and event.answer is not None:
            answer = {"role": "assistant", "content": as_text(event.answer)}
            attributes["gen_ai.output.messages"] = conventions.output(answer)
        failed = event.status in ("error", "budget", "stuck")
        self._end(event, "", attributes, event.status if failed else None, event.reason)

    def _start_sub_agent(self, event: events.Opened, manifest: events.RunStarted) -> None:
        self._end_sub_agent(event, event.path)
        self._agents[event.path] = self._tracer.start_span(
            "invoke_agent",
            trace.set_span_in_context(self._open[event.path].span),
            attributes=conventions.agent(manifest),
            start_time=_when(event),
        )

    def _end_sub_agent(self, event: Event, path: str) -> None:
        if agent := self._agents.pop(path, None):
            agent.end(_when(event))

    def _start_chat(self, event: events.ModelRequested, manifest: events.RunStarted) -> None:
        attributes = conventions.request(event, manifest)
        if self._captures:
            prompt = self._index.prompt(event)
            attributes["gen_ai.input.messages"] = dump([conventions.message(m) for m in prompt])
            if event.tools:
                offered = self._index.blobs[event.tools].content
                attributes["gen_ai.tool.definitions"] = conventions.definitions(offered)
        name = f"chat {attributes['gen_ai.request.model']}"
        self._start(event, event.path, name, attributes, SpanKind.CLIENT)

    def _end_chat(self, event: events.ModelReplied) -> None:
        self._replies.append(event)
        attributes = conventions.usage([event])
        attributes["gen_ai.response.finish_reasons"] = [conventions.finish_reason(event.message)]
        if self._captures:
            attributes["gen_ai.output.messages"] = conventions.output(event.message)
        self._end(event, event.path, attributes)

    def _start_tool(self, event: events.ToolCalled) -> None:
        # The name of a call that was refused may be any text that the model wrote.
        name = event.tool if conventions.is_name(event.tool) or self._captures else "unknown"
        attributes = conventions.tool_call(event, name)
        if self._captures:
            attributes["gen_ai.tool.call.arguments"] = as_text(event.args)
        self._start(event, event.path, f"execute_tool {name}", attributes)

    def _end_tool(self, event: events.ToolReturned) -> None:
        attributes = self._outcome(event.path)
        if kind := conventions.error_type(event):
            return self._end(event, event.path, attributes, kind, text_of(event))
        if self._captures:
            attributes["gen_ai.tool.call.result"] = text_of(event)
        return self._end(event, event.path, attributes)

    def _outcome(self, path: str) -> JsonObject:
        call = self._index.tool_use(path)
        return conventions.tool_result(call) if call else {"planloop.outcome": "cut_short"}

    def _parent(self, path: str) -> trace.Span:
        holder = next((scope for scope in scopes_around(path) if scope in self._open), "")
        return self._agents.get(holder) or self._open[holder].span

    def _start(
        self,
        event: Event,
        path: str,
        name: str,
        attributes: JsonObject,
        kind: SpanKind = SpanKind.INTERNAL,
    ) -> None:
        parent = trace.set_span_in_context(self._parent(path)) if path else None
        span = self._tracer.start_span(
            name, parent, kind, conventions.sendable(attributes), start_time=_when(event)
        )
        self._open[path] = _Open(span, context.attach(trace.set_span_in_context(span)))

    def _end(
        self,
        event: Event,
        path: str,
        attributes: JsonObject,
        error: str | None = None,
        reason: str | None = None,
    ) -> None:
        # A call that a stop or a cancellation cut short has no event of its own to end it.
        inside = [one for one in self._open if path in scopes_around(one)]
        for one in reversed(inside):
            if one in self._open:
                self._open[one].token = None  # it may belong to a task that is gone
                self._end(event, one, self._outcome(one))
        self._end_sub_agent(event, path)
        if not (call := self._open.pop(path, None)):
            return
        if call.token:
            context.detach(call.token)
        call.span.set_attributes(conventions.sendable(attributes | {"error.type": error}))
        if error:  # a reason quotes results and arguments
            told = conventions.clean(reason) if reason and self._captures else None
            call.span.set_status(StatusCode.ERROR, told)
        call.span.end(_when(event))


def _when(event: Event) -> int:
    return round(event.time * 1e6) * 1000
