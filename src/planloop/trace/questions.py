"""What a run has asked of people, and what they said."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from planloop.core.approval import Pending
from planloop.core.event import Event
from planloop.core.status import CONCLUDED
from planloop.trace.events import (
    ApprovalDecided,
    ApprovalRequested,
    CutShort,
    QuestionAsked,
    ToolCalled,
)
from planloop.trace.index import ending_of
from planloop.util.values import digest, to_json

_IN_DOUBT = "It may have taken effect. Find out, then retry it or skip it."


@dataclass
class Question:
    call: Pending
    path: str
    #: Tells a resume that only asks it again from one that asks something else at its address.
    about: str
    #: The run stopped for it, as against an approver's deciding on the spot.
    paused: bool = False
    #: None while it waits.
    settled: Event | None = None


def questions_in(events: Sequence[Event]) -> list[Question]:
    """In the order asked. An id stands for one call, on one target, on one occasion."""
    asked: list[Question] = []
    waiting: dict[str, Question] = {}
    for event in events:
        if isinstance(event, ApprovalRequested | CutShort):
            new, old = _question(events[0].data["id"], event), waiting.get(event.path)
            if not old or old.about != new.about:
                if old:
                    old.settled = event
                asked.append(new)
                waiting[event.path] = new
        if (question := waiting.get(event.path)) is None:
            continue
        if isinstance(event, ApprovalDecided) and event.decision == "pause":
            question.paused = True
            if event.args is not None:
                question.call = replace(question.call, args=to_json(event.args))
        elif isinstance(event, ApprovalDecided | ToolCalled) or (
            isinstance(event, CutShort) and event.choice != "pause"
        ):
            waiting.pop(event.path).settled = event
    return asked


def _question(run_id: str, event: ApprovalRequested | CutShort) -> Question:
    name, args = digest([run_id, event.seq])[:12], to_json(event.args)
    if isinstance(event, CutShort):
        call = Pending(id=name, kind="unknown", tool=event.tool, args=args, text=_IN_DOUBT)
    else:
        call = Pending(
            id=name,
            kind="question" if isinstance(event, QuestionAsked) else "approval",
            tool=event.tool,
            args=args,
            text=event.text,
            target=event.target,
        )
    about = digest([call.kind, call.tool, call.args, call.target])
    return Question(call, event.path, about, paused=call.kind != "approval")


def pending_in(events: Sequence[Event]) -> list[Pending]:
    if (ending := ending_of(events)) and ending.status in CONCLUDED:
        return []
    return [one.call for one in questions_in(events) if one.settled is None and one.paused]
