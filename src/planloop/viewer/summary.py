"""What the viewer says about a run as a whole."""

import json
import math

from planloop.trace.store import Summary
from planloop.util.values import Json, JsonObject

_USAGE = "llm_calls tool_calls input_tokens cached_tokens output_tokens usd seconds".split()  # noqa: SIM905


def glance(summary: Summary) -> JsonObject:
    """Enough for a row in the list of runs."""
    start, end = summary.start, summary.end
    return {
        "id": start.id,
        "started": figure(start.time) or 0,
        "model": start.model,
        "strategy": start.strategy,
        "status": end.status,
        "verdict": end.verdict,
        "group": _group(end.status, end.verdict),
        "usage": {name: figure(end.usage.get(name)) for name in _USAGE},
    }


def heading(summary: Summary) -> JsonObject:
    end = summary.end
    return glance(summary) | {
        "task": summary.start.task,
        "answer": None if end.answer is None else readable(end.answer),
        "reason": end.reason,
        "verdict_reason": end.verdict_reason,
    }


def _group(status: str, verdict: str) -> str:
    if status in ("unfinished", "paused"):
        return status
    if verdict == "pass":
        return "passed"
    return "unchecked" if (status, verdict) == ("finished", "unchecked") else "failed"


def figure(value: Json) -> float | None:
    """A number that JSON can carry. One NaN would make a whole answer unreadable to the page."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int) else None


def readable(value: Json) -> str:
    """Values go to the page as text, since JavaScript would round a long integer."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
