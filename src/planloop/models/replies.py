"""What the readers of every API's replies share, and what a reply's token count gives away."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import count

from planloop.core.messages import Message, ToolCall
from planloop.core.model import ModelError, Reply, Request, Warn
from planloop.models.faults import PassingFault
from planloop.models.prices import Tokens
from planloop.util.lenient_json import Unreadable, read_whole
from planloop.util.values import Json, JsonObject, as_text, dump, shorten

FILTERED = "The provider's content filter blocked the reply."
ENDED_EARLY = "The reply's stream ended early."

_MISSHAPEN = (AttributeError, TypeError, LookupError, ValueError)

# No server's window is smaller than this, so a shorter prompt was not trimmed.
_LEAST_TRIMMED_WORDS = 1500


@dataclass(frozen=True)
class Reading:
    message: Message
    tokens: Tokens

    def reply(self, usd: float | None = None) -> Reply:
        return Reply(self.message, self.tokens.input, self.tokens.cached, self.tokens.output, usd)


class Reader(ABC):
    """Reads one attempt's reply: a whole document, or the events of a stream."""

    #: What its API calls a reply.
    noun: str

    def __init__(self, request: Request, model: str) -> None:
        self._on_text, self._model = request.on_text, model
        self._used_ids = {call.id for message in request.messages for call in message.tool_calls}
        self._offset = 0
        #: The last event has come, so there is no need to wait for the server to hang up.
        self.done = False

    def feed(self, document: JsonObject) -> None:
        try:
            piece = self._take(document)
        except _MISSHAPEN:
            raise self._misshapen() from None
        self._say(piece)

    def result(self) -> Reading:
        try:
            reading = self._finish()
        except _MISSHAPEN:
            raise self._misshapen() from None
        if not self._offset:  # the server did not stream it
            self._say(reading.message.content)
        return reading

    @abstractmethod
    def _take(self, document: JsonObject) -> Json:
        """Take in a document, and return the text that it adds to a stream, if any."""

    @abstractmethod
    def _finish(self) -> Reading:
        """The reply that the documents add up to."""

    def _say(self, piece: Json) -> None:
        if self._on_text and piece and isinstance(piece, str):
            self._on_text(self._offset, piece)
            self._offset += len(piece)

    def _misshapen(self) -> PassingFault:
        return PassingFault(f"The server's reply is not {self.noun}.")

    def _signed(self, blocks: JsonObject) -> Json:
        """Opaque blocks, marked with their maker: another model would refuse them."""
        return blocks | {"model": self._model} if blocks else None

    def _call(self, given_id: Json, name: Json, arguments: Json, opaque: Json = None) -> ToolCall:
        """A call with an id that no other in the conversation has."""
        used, own = self._used_ids, as_text(given_id or "")
        if not own or own in used:
            own = next(made for n in count(len(used)) if (made := f"call_{n}") not in used)
        used.add(own)
        return ToolCall(own, as_text(name or "unnamed"), _arguments(arguments), opaque)


def refusal(why: Json) -> ModelError:
    return ModelError(f"The model refused: {shorten(as_text(why or 'it gave no reason.'), 300)}")


def number(usage: Json, name: str) -> int | None:
    """A count of tokens, or None if what the server reported is not one."""
    found = usage.get(name) if isinstance(usage, dict) else None
    return found if type(found) is int and found >= 0 else None


def openai_tokens(usage: Json, input_name: str, output_name: str) -> Tokens:
    """The counts of either of OpenAI's APIs, which differ only in their names."""
    read, said = number(usage, input_name), number(usage, output_name)
    if read is not None and said is not None:  # some count reasoning only in the total
        said = max(said, (number(usage, "total_tokens") or 0) - read)
    details = usage.get(f"{input_name}_details") if isinstance(usage, dict) else None
    cached = number(details, "cached_tokens")
    if cached is None:
        cached = number(usage, "prompt_cache_hit_tokens")  # DeepSeek's name
    return Tokens(read, said, cached, number(details, "cache_write_tokens") or 0)


def _arguments(given: Json) -> JsonObject | str:
    value = given
    try:
        for _ in range(2):  # some servers encode them twice
            if isinstance(value, str):
                value = read_whole(value) if value.strip() else None
    except Unreadable:
        return as_text(given)
    return {} if value is None else value if isinstance(value, dict) else as_text(given)


def check_count(request: Request, reply: Reply, warn: Warn) -> None:
    if not reply.input_tokens:
        return
    words = sum(message.words for message in request.messages)
    if words > _LEAST_TRIMMED_WORDS and reply.input_tokens < words * 0.9:
        warn(
            "The server counted fewer tokens than the prompt has words, so it probably trimmed "
            "the prompt. Enlarge its context window (for Ollama, set OLLAMA_CONTEXT_LENGTH), or "
            "give the window's size as Model(context_tokens=...) so that the history is compacted."
        )
    elif not reply.message.tool_calls and _too_few_for_tools(request, reply.input_tokens):
        warn(
            "The server counted too few tokens to have shown the model its tools: its template "
            "probably has no place for them. Use the protocol text or json, or mark the model "
            "as small."
        )


def _too_few_for_tools(request: Request, counted: int) -> bool:
    if not request.tools or len(request.messages) > 2:  # later, the history would hide the gap
        return False
    text = sum(len(message.content) for message in request.messages)
    tools = sum(len(dump(tool.record)) for tool in request.tools)
    # A long prompt's own count is too uncertain to show whether the tools were added to it.
    return counted < min(text / 4, text / 6 + 100) + tools / 12
