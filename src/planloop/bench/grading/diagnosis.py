"""Reads from a trace which caps a run met, whether it changed anything, and how it failed."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from planloop.bench.grading import answers
from planloop.bench.grading.verdicts import answer_text, overflowed
from planloop.bench.suites.tasks import Task
from planloop.core.event import Event
from planloop.core.results import ErrorKind
from planloop.core.run import Run
from planloop.core.status import Status
from planloop.trace import events
from planloop.trace.index import ModelCall, TraceIndex, error_kind_of, text_of

#: What a program that ended in each state says of the run.
_PROGRAM_FAULTS = {
    "invalid": "program_rejected",
    "raised": "program_raised",
    "limit": "program_stopped",
    "crashed": "program_stopped",
    "repeat": "loop",
    "misfit": "bad_format",
}
#: The purposes of the model calls that `plan_tokens` limits.
_PLANS = ("plan", "program")
_BAD_CALLS = (ErrorKind.NO_SUCH_TOOL, ErrorKind.BAD_ARGUMENTS)
_MOVES = (
    *(events.ToolReturned, events.Nudged, events.ReplyRejected),
    *(events.Planned, events.ProgramStarted, events.ProgramEnded),
)
_ADMISSION = re.compile(
    r"\b(?:could ?n[o']t|can ?not|can't|unable|not (?:able|possible|found|done|completed)|failed"
    r"|did ?n[o']t|do ?n[o']t know|was ?n[o']t|no (?:information|results?)|impossible)\b",
    re.IGNORECASE,
)
_WORD = re.compile(r"\d+(?:[.,:]\d+)*|[^\W\d]+")
_NEAR_F1, _NEAR_SPELLING = 0.5, 0.85


def caps_met(run: Run, reading_window: int) -> list[str]:
    met, index = [], TraceIndex(run.trace)
    if run.status == Status.BUDGET:
        met += [e.limit for e in run.trace if isinstance(e, events.Stopped) and e.limit][-1:]
    if overflowed(run):
        met.append("context_tokens")
    for purpose in _cut_off(index):
        met.append("plan_tokens" if purpose in _PLANS else "max_tokens")
    if _outgrew_window(index, reading_window):
        met.append("reading_window")
    return list(dict.fromkeys(met))


def made_a_write(trace: Sequence[Event]) -> bool:
    """Whether any call changed something, or may have."""
    index = TraceIndex(trace)
    # A sub-agent that was cut short has no result, but its own calls say what it did.
    return any(call.effect != "none" for call in index.tool_uses if call.path not in index.opened)


def failure_kind(run: Run, task: Task, *, environment_failed: bool) -> str:
    """The first kind that fits. These are rules of thumb: they point to traces worth reading."""
    if run.status != Status.FINISHED:
        return _why_unfinished(run)
    said = answer_text(run)
    admits = _admits_failure(said, run.task)
    if (environment_failed and _could_act(run)) or task._impossible:
        return (_last_setback(run.trace) or "gave_up") if admits else "false_claim"
    if not admits and _is_near(said, task._labels):
        return "near_miss"
    if setback := _last_setback(run.trace):
        return setback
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
    if replies and replies[-1].message.get("cut_off"):
        call = TraceIndex(trace).model_call(replies[-1].path)
        if call and call.start.purpose in _PLANS:
            return "plan_cut_off"
    # What the run was doing when it ended says more than the limit that ended it.
    last = [type(event) for event in trace if isinstance(event, _MOVES)][-2:]
    stopped = any(isinstance(event, events.Stopped) for event in trace)
    if run.status == Status.INFEASIBLE:
        return _last_setback(trace) or "gave_up"
    if last == [events.ReplyRejected] * 2:
        return "bad_format"
    if last[-1:] == [events.Nudged] or (run.status == Status.STUCK and stopped):
        return "loop"
    if run.status == Status.STUCK and last[-1:] == [events.ProgramEnded]:
        return _program_fault(trace) or "loop"
    if run.status != Status.STUCK:
        return _program_fault(trace) or "cap"
    return _last_setback(trace) or "gave_up"


def _program_fault(trace: Sequence[Event]) -> str | None:
    """If the last thing that the run did was a program that failed: how."""
    last = next((event for event in reversed(trace) if isinstance(event, _MOVES)), None)
    return _PROGRAM_FAULTS.get(last.state) if isinstance(last, events.ProgramEnded) else None


def _last_setback(trace: Sequence[Event]) -> str | None:
    """What was wrong with the run's last program or else its last call, if anything was."""
    if fault := _program_fault(trace):
        return fault
    last = next((e for e in reversed(trace) if isinstance(e, events.ToolReturned)), None)
    if last and (kind := error_kind_of(last)):
        if kind == ErrorKind.NOT_FOUND:
            return "empty_search"
        return "bad_call" if kind in _BAD_CALLS else "failed_call"
    return "empty_search" if last and last.outcome == "empty" else None


def _cut_off(index: TraceIndex) -> list[str]:
    """The purpose of each call whose reply reached an output limit."""
    return [
        call.start.purpose
        for call in index.calls.values()
        if isinstance(call, ModelCall) and isinstance(call.answer, events.ModelReplied)
        if call.answer.message.get("cut_off")
    ]


def _outgrew_window(index: TraceIndex, size: int) -> bool:
    calls = index.finished()
    parts = [part for opened in index.opened.values() for part in opened.observations]
    facts = [result.facts for _, result in calls] + [part["facts"] for part in parts]
    # A program gets its results whole, and the model reads only what it prints.
    read = [text_of(result) for call, result in calls if call.program is None]
    return (
        any(own.get("page_cut") for own in facts)
        or any(len(text) > size for text in read + _openings(index))
        or any(program.end and program.end.output_cut for program in index.programs.values())
    )


def _openings(index: TraceIndex) -> list[str]:
    parts = (part for opened in index.opened.values() for part in opened.observations)
    return [index.messages[part["message"]]["content"] for part in parts]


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
    index = TraceIndex(run.trace)
    results = [text_of(result) for _, result in index.finished()]
    ends = [event for event in run.trace if isinstance(event, events.ProgramEnded)]
    known = _words_in(run.task, *results, *_openings(index), *(end.output for end in ends))
    words = _WORD.findall(said)
    if answers.normalised(said) in ("yes", "no"):
        return False
    # In a sentence, the first word has a capital whether or not it is a name.
    claims = words if len(words) <= 3 else [w for w in words[1:] if not w[0].islower() and w != "I"]
    unseen = {_plain(word) for word in claims if answers.normalised(word)} - known
    if ends and ends[-1].state == "finished":
        # What the programs do not spell out, they worked out.
        unseen &= _words_in(*(program.start.source for program in index.programs.values()))
    return bool(unseen)


def _words_in(*texts: str) -> set[str]:
    return {_plain(word) for text in texts for word in _WORD.findall(text)}


def _plain(word: str) -> str:
    return re.sub(r"\.0+$", "", word.replace(",", "")).casefold()
