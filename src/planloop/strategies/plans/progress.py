"""What a run's plans have done so far. It outlives each plan."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from planloop.core.context import Context
from planloop.core.results import ErrorKind, ToolResult
from planloop.core.window import clip
from planloop.strategies.fitting import shared_out
from planloop.strategies.plans.guards import Guards
from planloop.util.values import Json, JsonObject, show_call


@dataclass(frozen=True)
class Finding:
    """One line of evidence for the solver and for the next plan."""

    step: str
    call: str
    #: Follows the call: `= result`, `FAILED: why` or `NOT RUN: why`.
    text: str
    images: tuple[bytes, ...] = ()

    def __str__(self) -> str:
        return f"{self.step}: {self.call} {self.text}".removeprefix(": ")


def brief_call(tool: str, args: Json) -> str:
    """A call with long arguments cut, since they repeat results that are shown anyway."""
    if isinstance(args, dict):
        args = {k: clip(v, 200) if isinstance(v, str) else v for k, v in args.items()}
    return clip(show_call(tool, args), 600)


def found(step: str, tool: str, args: Json, result: ToolResult) -> Finding:
    lead = "="
    if result.outcome == "error":
        lead = "FAILED:" if result.effect in (None, "none") else f"FAILED (effect {result.effect}):"
    text = f"{lead} {what_happened(result)}"
    return Finding(step, brief_call(tool, args), text, () if _shows(result) else result.images)


def what_happened(result: ToolResult) -> str:
    """A result without the state of its environment, of which only the latest is worth showing."""
    end = result.facts.get("snapshot_at")
    return result.text[:end].rstrip() if _shows(result) else result.text


def state_in(result: ToolResult) -> str:
    return result.text[result.facts.get("snapshot_at") :] if _shows(result) else ""


def _shows(result: ToolResult) -> str | None:
    """The name of the environment whose state the result's text ends with."""
    name = result.facts.get("snapshot")
    return name if isinstance(name, str) else None


def report(findings: Sequence[Finding], room: int | None = None) -> tuple[str, tuple[bytes, ...]]:
    """Findings as a prompt's text and images. In limited room, only the last image is kept."""
    images = tuple(image for finding in findings for image in finding.images)
    lines = [str(finding) for finding in findings]
    return ("\n".join(shared_out(lines, room)), images[-1:]) if room else ("\n".join(lines), images)


@dataclass(frozen=True)
class FinishedCall:
    tool: str
    args: JsonObject
    read_only: bool
    result: ToolResult
    #: None for a call that a tool made, or whose environment has been lost.
    step: str | None = None

    @property
    def has_changed(self) -> bool:
        return not self.read_only and self.result.effect != "none"


@dataclass
class Progress:
    values: dict[str, Json] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    finished: list[FinishedCall] = field(default_factory=list)
    #: Why each plan so far was not enough.
    problems: list[str] = field(default_factory=list)
    #: Tools that failed on arguments which the planner wrote out itself.
    bad_guesses: set[str] = field(default_factory=set)
    #: Where the findings of the latest plan begin.
    latest: int = 0
    #: For each read that found nothing, its step and its tool.
    empty: dict[str, str] = field(default_factory=dict)
    guards: Guards = field(default_factory=Guards)
    #: The writes that a condition held back and that no later plan has made, each with the reason.
    held_back: dict[str, str] = field(default_factory=dict)
    #: The latest state of each environment that a call has shown.
    states: dict[str, ToolResult] = field(default_factory=dict)

    @property
    def barred(self) -> str | None:
        """The first condition that was false, as a reason."""
        guard = self.guards.first_false
        return guard.reason if guard else None

    @property
    def size(self) -> int:
        """The characters that the findings and states take up in a prompt."""
        return sum(len(str(finding)) for finding in self.findings) + len(self.state()[0])

    def see(self, result: ToolResult) -> None:
        if name := _shows(result):
            self.states[name] = replace(result, text=state_in(result))
        if result.error_kind == ErrorKind.LOST:  # a new plan must not count on where its steps led
            self.finished = [replace(call, step=None) for call in self.finished]

    def state(self, room: int | None = None) -> tuple[str, tuple[bytes, ...]]:
        texts = [state.text for state in self.states.values()]
        text = "\n\n".join(shared_out(texts, room // 2) if room else texts)
        images = tuple(image for state in self.states.values() for image in state.images)
        return f"How things stand now:\n{text}" if text else "", images

    def up_to_date(self, ctx: Context, room: int | None = None) -> Context:
        """The context, opening with how its environments stand now and not how they began."""
        if not self.states:
            return ctx
        text, images = self.state(room)
        return ctx.derive(briefing=replace(ctx.briefing, snapshot=text, images=images))
