"""Tells the faults that pass from those that do not, and names their cause."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from planloop.core.model import ModelError
from planloop.core.values import Json, as_text, shorten

_NO_CREDIT = {"insufficient_quota", "enforced_spend_limit_reached", "billing_error"}
_TOO_LONG = {"context_length_exceeded", "exceed_context_size_error"}


class PassingFault(ModelError):
    """A fault that may be gone if the same request is sent again."""

    def __init__(self, text: str, wait: float | None = None) -> None:
        super().__init__(text)
        self.wait = wait


def fault_of(status: int, headers: Mapping[str, str], body: Json) -> ModelError:
    """The fault that an error reply stands for. Its codes decide: vendors' sentences look alike."""
    body = body[0] if isinstance(body, list) and body else body
    error = body.get("error", body) if isinstance(body, dict) else body
    details = error if isinstance(error, dict) else {"message": error}
    message = shorten(" ".join(as_text(details.get("message") or error or "").split()), 300)
    if status == 200:  # a gateway's wrapping: the real status, if there is one, is inside
        code = as_text(details.get("code"))
        invalid = details.get("type") == "invalid_request_error"
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 400 if invalid else 502
    said = f"(HTTP {status}: {message})" if message else f"(HTTP {status})"
    codes = set(re.findall(r"\w+", as_text({k: v for k, v in details.items() if k != "message"})))

    if status == 402 or codes & _NO_CREDIT or any("PerDay" in code for code in codes):
        return ModelError(f"The account is out of credit or quota {said}.")
    if codes & _TOO_LONG or status == 413:
        return ModelError(f"The prompt is longer than the model's context window {said}.")
    if status in (401, 403):
        return ModelError(f"The server refused the API key, or needs one {said}.")
    passing = status in (408, 409, 429) or status >= 500
    if {"true": True, "false": False}.get(headers.get("x-should-retry", ""), passing):
        cause = "is limiting the rate of requests" if status == 429 else "failed"
        return PassingFault(f"The server {cause} {said}.", _asked_wait(headers, details))
    if status in (404, 405) or 300 <= status < 400:
        return ModelError(f"The server has no such model or address {said}: check both.")
    return ModelError(f"The server rejected the request {said}.")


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
