"""Tells the faults that pass from those that do not, and names their cause."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from planloop.core.model import ContextFull, ModelError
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

    def __init__(self, text: str, wait: float | None = None) -> None:
        super().__init__(text)
        self.wait = wait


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
        return PassingFault(f"The server {cause} {said}.", _asked_wait(headers, details))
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
        return ModelError(f"The account is out of credit or quota {said}.")
    if status in (401, 403) or "API_KEY_INVALID" in codes:
        return ModelError(f"The server refused the API key, or needs one {said}.")
    if status == 413 or codes & _TOO_LONG or _SAYS_TOO_LONG.search(words):
        return ContextFull(f"The prompt is longer than the model's context window {said}.")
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
