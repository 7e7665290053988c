"""What the readers of every API's replies share: faults and their causes, and token counts."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from itertools import count

from planloop.core.messages import Message, ToolCall
from planloop.core.model import ContextFull, ModelError, Outage, Reply, Request
from planloop.models.providers import Tokens
from planloop.util.lenient_json import Unreadable, read_whole
from planloop.util.values import Json, JsonObject, as_text, shorten

_NO_CREDIT = {"insufficient_quota", "enforced_spend_limit_reached", "billing_error"}
_TOO_LONG = {"context_length_exceeded", "exceed_context_size_error"}
# What an error inside a 200 reply would have had as its status.
_STATUSES = {
    r"authentication_error|invalid_api_key": 401,
    r"permission_error": 403,
    r"not_found_error|model_not_found": 404,
    r"request_too_large": 413,
    r"rate_limit\w*": 429,
    r"overloaded\w*": 529,
    r"invalid_\w+|\w+_policy\w*|\w*image\w*|data_residency_mismatch": 400,
}

# These causes have no code of their own on most servers, so only the sentence tells.
_SAYS_NO_CREDIT = re.compile(r"credit balance is too low|specified \w* ?API usage limits", re.I)
_SAYS_TOO_LONG = re.compile(
    r"(prompt|input) is too long|maximum (context|model|prompt) length|input token count.* exceeds"
    r"|(exceed\w*|longer than|greater than) [\w' ]{0,30}context[ _](window|size|length|limit)"
    r"|context (window|size|length) (has been |is )?(exceeded|only)",
    re.I,
)
# What a chat template says once Ollama has trimmed the prompt.
_SAYS_TASK_DROPPED = re.compile(r"no user query found in messages", re.I)
_NAMES_THE_CAP = re.compile(r"max_(completion_|output_|new_)?tokens|in the completion")
ENLARGE_THE_WINDOW = (
    "Enlarge its context window (for Ollama, set OLLAMA_CONTEXT_LENGTH), or give the window's size "
    "as Model(context_tokens=...) so that the history is compacted."
)
_SAYS_NO_IMAGES = re.compile(
    r"(image(s|_url| inputs?)?|vision|multimodal)\W+(is |are )?(not|only) supported"
    r"|(not|n't|that) support (image|vision|multimodal)|not a multimodal model"
    r"|unknown variant .image_url|required for image input",
    re.I,
)
_SAYS_NO_TOOLS = re.compile(r"(not|that) support tool|enable-auto-tool-choice|--jinja", re.I)
_NAMES_THE_SCHEMA = re.compile(
    r"response_format|(json|response)_schema|(text|config)\.format", re.I
)


class PassingFault(ModelError):
    """A fault that may be gone if the same request is sent again."""

    def __init__(self, text: str, wait: float | None = None, *, is_busy: bool = False) -> None:
        super().__init__(text)
        self.wait, self.is_busy = wait, is_busy


class CapRefused(ContextFull):
    """The server has no room for the output cap, whether or not it has for the prompt."""


class SchemaRefused(ModelError):
    """The server will not hold a reply to this schema. It may answer without one."""


def error_in(document: JsonObject) -> Json:
    """The error that a reply or an event reports in spite of its 200, if any."""
    if document.get("error"):
        return document
    if document.get("type") == "error" or document.get("object") == "error":
        return {"error": document}
    response = document.get("response")
    return response if isinstance(response, dict) and response.get("error") else None


def fault_of(status: int, headers: Mapping[str, str], body: Json) -> ModelError:
    """The fault that an error reply stands for. Codes come first: sentences can look alike."""
    body = body[0] if isinstance(body, list) and body else body
    error = body.get("error", body) if isinstance(body, dict) else body
    details = error if isinstance(error, dict) else {"message": error}
    message = shorten(" ".join(as_text(details.get("message") or error or "").split()), 300)
    status = _status_inside(details) if status == 200 else status
    said = f"(HTTP {status}: {message})" if message else f"(HTTP {status})"
    if lasting := _lasting_fault(status, details, said):
        return lasting
    passing = status in (408, 409, 429) or status >= 500
    if {"true": True, "false": False}.get(headers.get("x-should-retry", ""), passing):
        cause = "is limiting the rate of requests" if status == 429 else "failed"
        wait = _asked_wait(headers, details)
        return PassingFault(f"The server {cause} {said}.", wait, is_busy=status in (429, 503, 529))
    if status in (404, 405) or 300 <= status < 400:
        return ModelError(f"The server has no such model or address {said}: check both.")
    kind = SchemaRefused if _NAMES_THE_SCHEMA.search(as_text(details)) else ModelError
    return kind(f"The server rejected the request {said}.")


def _status_inside(details: JsonObject) -> int:
    code = as_text(details.get("code"))
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    for name in (code, as_text(details.get("type"))):
        for pattern, status in _STATUSES.items():
            if re.fullmatch(pattern, name[:80]):
                return status
    return 502


def _lasting_fault(status: int, details: JsonObject, said: str) -> ModelError | None:
    """A cause that no wait will clear, whatever status it came with."""
    codes = set(re.findall(r"\w+", as_text({k: v for k, v in details.items() if k != "message"})))
    # A rate limit's sentence speaks of tokens and billing too.
    words = "" if status == 429 else as_text(details)[:4000]
    daily = any("PerDay" in code for code in codes)
    if status == 402 or daily or codes & _NO_CREDIT or _SAYS_NO_CREDIT.search(words):
        return Outage(f"The account is out of credit or quota {said}.")
    if status in (401, 403) or "API_KEY_INVALID" in codes:
        return ModelError(f"The server refused the API key, or needs one {said}.")
    if status in (400, 422) and _NAMES_THE_CAP.search(words):
        return CapRefused(
            f"The server refused the cap on output, or has no room for it beside the prompt {said}."
        )
    if status == 413 or codes & _TOO_LONG or _SAYS_TOO_LONG.search(words):
        return ContextFull(f"The prompt is longer than the model's context window {said}.")
    if _SAYS_TASK_DROPPED.search(words):
        return ContextFull(
            f"The server dropped the task to fit its window {said}. {ENLARGE_THE_WINDOW}"
        )
    if _SAYS_NO_IMAGES.search(words):
        return ModelError(
            f"The model cannot take images {said}. Use one that can, or tools that return text."
        )
    if _SAYS_NO_TOOLS.search(words):
        return ModelError(f"The model cannot take native tools {said}. Use the protocol text.")
    return None


def _asked_wait(headers: Mapping[str, str], details: Json) -> float | None:
    """The seconds that the server asked us to wait, if it did."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "").strip()):
            return float(headers[name]) * scale
    try:
        return max(
            parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0
        )
    except ValueError:
        delay = re.search(r'"retryDelay": "(\d+(?:\.\d+)?)s"', as_text(details))
        return float(delay[1]) if delay else None


FILTERED = "The provider's content filter blocked the reply."
ENDED_EARLY = "The reply's stream ended early."

_MISSHAPEN = (AttributeError, TypeError, LookupError, ValueError)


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
