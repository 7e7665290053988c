"""Ties what a person says on resuming to the one call that they said it of."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import get_args

from planloop.agent.setup import SetupError
from planloop.core.approval import Approve, Choice, Pending, Unknown
from planloop.core.run import Run
from planloop.runtime.approval import decision_from
from planloop.trace.events import ApprovalDecided, CutShort
from planloop.trace.index import ToolUse
from planloop.trace.questions import Question, questions_in
from planloop.trace.recording import Recording
from planloop.util.values import shorten

MAX_ANSWER_CHARACTERS = 100_000

_TAKES = {
    "approval": "True, False, the reason for a refusal, or Approve(args=...)",
    "unknown": '"retry" or "skip"',
    "question": f"its answer, as text of up to {MAX_ANSWER_CHARACTERS:,} characters",
}


@dataclass
class Settlement:
    """What a resume is to do with the calls that wait, by their addresses."""

    approvals: dict[str, ApprovalDecided] = field(default_factory=dict)
    doubts: dict[str, Unknown] = field(default_factory=dict)
    #: All that was said had been said before.
    is_repeat: bool = False


@dataclass(frozen=True, kw_only=True)
class Decisions:
    by_id: Mapping[str, Choice] | None = None
    approve: bool | None = None
    unknown: Unknown | None = None
    #: The run as the caller saw it, which is what those two are about.
    seen: Run | None = None

    def __post_init__(self) -> None:
        if self.approve is not None and not isinstance(self.approve, bool):
            raise TypeError(f"On a resume, approve= takes True or False, not {self.approve!r}.")
        if self.unknown is not None and self.unknown not in get_args(Unknown):
            raise SetupError(f'unknown= takes "retry" or "skip", not {self.unknown!r}.')
        if not isinstance(self.by_id, Mapping | None):
            raise TypeError("decisions= takes a mapping from a pending call's id to its decision.")
        if self.by_id and (self.approve is not None or self.unknown):
            raise SetupError("Give decisions=, or else approve= and unknown=, and not both.")

    def settle(self, recording: Recording) -> Settlement:
        """Raises SetupError for a decision that is malformed, or that comes too late."""
        questions = {one.call.id: one for one in questions_in(recording.events)}
        said = self.by_id or dict(self._shorthands(list(questions.values())))
        found = Settlement(is_repeat=bool(said))
        for name, choice in said.items():
            if (question := questions.get(name)) is None:
                waiting = [call for call, one in questions.items() if one.settled is None]
                raise SetupError(
                    f"The run {recording.manifest.id} has no call {shorten(repr(name), 40)}. "
                    f"It waits on {', '.join(waiting) or 'none'}."
                )
            decided = _read(question.call, choice)
            if question.settled:
                _require_same(question, decided)
                continue
            found.is_repeat = False
            if isinstance(decided, ApprovalDecided):
                found.approvals[question.path] = decided
            else:
                found.doubts[question.path] = decided
        if self.unknown and not said and self._is_current(recording, list(questions.values())):
            # The run was killed, so it has not yet paused on the write that was cut short.
            cut = (c for c in recording.calls.values() if isinstance(c, ToolUse) and not c.answer)
            found.doubts = {call.path: self.unknown for call in cut}
        return found

    def _is_current(self, recording: Recording, questions: list[Question]) -> bool:
        if self.seen:
            return len(self.seen.trace) == len(recording.events)
        return not any(question.paused for question in questions)

    def _shorthands(self, questions: list[Question]) -> Iterator[tuple[str, Choice]]:
        given: dict[str, Choice | None] = {"approval": self.approve, "unknown": self.unknown}
        if all(choice is None for choice in given.values()):
            return
        pauses = [one for one in questions if one.paused or one.settled is None]
        if self.seen is None and any(one.settled is None for one in pauses[1:]):
            raise SetupError(
                "This run has paused more than once, so its id does not say which call is meant. "
                "Pass decisions={call.id: ...} for a call in run.pending, or the Run itself."
            )
        for call in self.seen.pending[-1:] if self.seen else [one.call for one in pauses[:1]]:
            if (choice := given.get(call.kind)) is not None:
                yield call.id, choice


def _read(call: Pending, choice: object) -> ApprovalDecided | Unknown:
    match call.kind, choice:
        case "unknown", "retry":
            return "retry"
        case "unknown", "skip":
            return "skip"
        case "question", str(answer) if answer.strip() and len(answer) <= MAX_ANSWER_CHARACTERS:
            return ApprovalDecided(decision="answer", by="resume", reason=answer)
        # As a refusal's reason, these would do the opposite of what a form that sends them means.
        case "approval", str(word) if word.strip().lower() in ("true", "yes", "approve", "retry"):
            pass
        case "approval", bool() | str() | Approve():
            if (decided := decision_from(choice, "resume")).decision != "pause":
                return decided
    raise SetupError(
        f"The call {call.id} takes {_TAKES[call.kind]}, not {shorten(repr(choice), 80)}."
    )


def _require_same(question: Question, decided: ApprovalDecided | Unknown) -> None:
    """To say the same again, as a double click does, is harmless. To say otherwise is too late."""
    before = question.settled
    if isinstance(before, CutShort) and before.choice == decided:
        return
    if isinstance(before, ApprovalDecided) and isinstance(decided, ApprovalDecided):
        same_args = decided.args is None or decided.args == before.args
        same_answer = before.decision != "answer" or before.reason == decided.reason
        if before.decision == decided.decision and same_args and same_answer:
            return
    raise SetupError(
        f"The call {question.call.id} has been settled in another way, so nothing was changed."
    )
