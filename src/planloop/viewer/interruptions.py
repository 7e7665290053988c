"""The steps at which a run waited for somebody: approvals, and what a resume found."""

from planloop.core.event import Event
from planloop.util.values import as_text
from planloop.viewer.heading import readable
from planloop.viewer.steps import Step, brief, brief_call, facts_of, note

_DECISIONS = {
    "allow": ("ok", "allowed"),
    "refuse": ("warning", "refused"),
    "pause": ("paused", "put off"),
    "lapsed": ("warning", "lapsed"),
}
_CHOICES = {"pause": "The run paused.", "retry": "It was made again.", "skip": "It was skipped."}


def approval_request(event: Event) -> Step:
    data = event.data
    call, told = brief_call(data["tool"], data["args"]), data.get("text") or ""
    step = note("running", "Approval", told or call, kind="person", label=data.get("step"))
    step.tag, step.key = "waiting", f"approval {data['hash']}"
    step.loop = data["tool"]
    step.facts = facts_of({"tool": data["tool"], "target": data.get("target")})
    step.texts = facts_of({"Arguments": readable(data["args"]), "Request": told})
    return step


def add_decision(step: Step, event: Event) -> None:
    decision, reason = as_text(event.data["decision"]), event.data.get("reason")
    step.state, step.tag = _DECISIONS.get(decision, ("plain", decision))
    step.result = decision
    step.facts = step.facts | facts_of({"decided by": event.data.get("by")})
    step.texts = step.texts | facts_of({"Reason": reason})


def resumption(event: Event) -> Step:
    step = note("plain", "Resumed", "", kind="resume")
    step.facts, step.preview = facts_of(event.data), brief(as_text(event.data.get("model", "")))
    return step


def unknown_outcome(event: Event) -> Step:
    data = event.data
    choice = _CHOICES.get(data["choice"], data["choice"])
    told = f"{brief_call(data['tool'], data['args'])} may or may not have taken effect. {choice}"
    step = note("warning", "Outcome unknown", told, kind="person")
    step.tag = data["choice"]
    return step
