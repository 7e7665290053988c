"""Reads from a trace which caps a run met, and what kind of failure it was."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from planloop.bench.grading import answers
from planloop.bench.grading.verdicts import answer_text, overflowed
from planloop.bench.tasks import Task
from planloop.core import events
from planloop.core.run import Run
from planloop.core.status import Status
from planloop.core.trace import text_of

_LIMITS = {
    "model calls": "llm_calls",
    "tool calls": "tool_calls",
    "tokens": "tokens",
    "seconds": "seconds",
    "$": "usd",
}
_PAGE_WAS_CUT = re.compile(r"\[\d+ (?:more lines below|lines above) are left out\.")
_ADMISSION = re.compile(
    r"\b(?:could ?n[o']t|can ?not|can't|unable|not (?:able|possible|found|done|completed)|failed"
    r"|did ?n[o']t|do ?n[o']t know|was ?n[o']t|no (?:information|results?)|impossible)\b",
    re.IGNORECASE,
)
_WORD = re.compile(r"\d+(?:[.,:]\d+)*|[^\W\d]+")
_NEAR_F1, _NEAR_SPELLING = 0.5, 0.85


def caps_met(run: Run, reading_window: int) -> list[str]:
    met = []
    if run.status == Status.BUDGET:
        met += [name for words, name in _LIMITS.items() if words in (run.reason or "")][:1]
    if overflowed(run):
        met.append("context_tokens")
    for purpose in _cut_off(run.trace):
        met.append("plan_tokens" if purpose == "plan" else "max_tokens")
    if any(len(t) > reading_window or _PAGE_WAS_CUT.search(t) for t in _observations(run.trace)):
        met.append("reading_window")
    return list(dict.fromkeys(met))


def failure_kind(run: Run, task: Task, *, environment_failed: bool) -> str:
    """The first kind that fits. These are rules of thumb: they point to traces worth reading."""
    if run.status != Status.FINISHED:
        return _why_unfinished(run)
    said = answer_text(run)
    admits = _admits_failure(said, run.task)
    if (environment_failed and _could_act(run)) or task._impossible:
        return "gave_up" if admits else "false_claim"
    if not admits and _is_near(said, task._labels):
        return "near_miss"
    if _searched_in_vain(run.trace):
        return "empty_search"
    if admits:
        return "gave_up"
    return "unsupported" if _is_unsupported(said, run) else "wrong_answer"


def _could_act(run: Run) -> bool:
    """With nothing to change, a check can only have looked at the answer."""
    opened = (event for event in run.trace if isinstance(event, events.Opened))
    return any(not tool["read_only"] for event in opened for tool in event.tools)


def _admits_failure(said: str, task: str) -> bool:
    """An answer about "the failed launch" that the task names admits nothing."""
    found = _ADMISSION.findall(said.replace("’", "'").lower())
    return any(words not in task.lower() for words in found) or answers.says_not_possible(said)


def _why_unfinished(run: Run) -> str:
    trace = run.trace
    replies = [event for event in trace if isinstance(event, events.ModelReplied)]
    if replies and replies[-1].message.get("cut_off") and _cut_off(trace)[-1] == "plan":
        return "plan_cut_off"
    # What the run was doing when it ended says more than the limit that ended it.
    moves = (events.ToolReturned, events.Nudged, events.ReplyRejected, events.Planned)
    last = [type(event) for event in trace if isinstance(event, moves)][-2:]
    stopped = any(isinstance(event, events.Stopped) for event in trace)
    if run.status == Status.INFEASIBLE:
        return "empty_search" if _searched_in_vain(trace) else "gave_up"
    if last == [events.ReplyRejected] * 2:
        return "bad_format"
    if last[-1:] == [events.Nudged] or (run.status == Status.STUCK and stopped):
        return "loop"
    if run.status != Status.STUCK:
        return "cap"
    return "empty_search" if _searched_in_vain(trace) else "gave_up"


def _cut_off(trace: Sequence[events.Event]) -> list[str]:
    """The purpose of each call whose reply reached an output limit."""
    purposes = {e.path: e.purpose for e in trace if isinstance(e, events.ModelRequested)}
    replies = (event for event in trace if isinstance(event, events.ModelReplied))
    return [purposes[reply.path] for reply in replies if reply.message.get("cut_off")]


def _observations(trace: Sequence[events.Event]) -> list[str]:
    stored = {e.id: e.message for e in trace if isinstance(e, events.MessageStored)}
    seen = [text_of(event) for event in trace if isinstance(event, events.ToolReturned)]
    for opened in (event for event in trace if isinstance(event, events.Opened)):
        seen += [stored[part["message"]]["content"] for part in opened.observations]
    return seen


def _searched_in_vain(trace: Sequence[events.Event]) -> bool:
    results = [event for event in trace if isinstance(event, events.ToolReturned)]
    return bool(results) and results[-1].outcome == "empty"


def _is_near(said: str, labels: Sequence[str]) -> bool:
    plain = answers.normalised(said)[:1000]
    for label in filter(None, map(answers.normalised, labels)):
        if answers.f1(plain, label) >= _NEAR_F1 or answers.includes(plain, label):
            return True
        spelt_alike = SequenceMatcher(None, plain, label[:1000]).ratio() >= _NEAR_SPELLING
        if spelt_alike and not any(map(str.isdigit, label)):
            return True
    return False


def _is_unsupported(said: str, run: Run) -> bool:
    """Whether a name or a number in the answer is neither in the task nor in any observation."""
    known = {
        _plain(w) for text in (run.task, *_observations(run.trace)) for w in _WORD.findall(text)
    }
    words = _WORD.findall(said)
    if answers.normalised(said) in ("yes", "no"):
        return False
    # In a sentence, the first word has a capital whether or not it is a name.
    claims = words if len(words) <= 3 else [w for w in words[1:] if not w[0].islower() and w != "I"]
    return any(_plain(word) not in known for word in claims if answers.normalised(word))


def _plain(word: str) -> str:
    return re.sub(r"\.0+$", "", word.replace(",", "")).casefold()
