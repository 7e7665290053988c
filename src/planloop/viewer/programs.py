"""The steps for a program's start and its end."""

from planloop.trace.events import ProgramEnded, ProgramStarted
from planloop.trace.programs import describe_ending, source_lines, went_wrong
from planloop.util.values import counted, digest
from planloop.viewer.steps import Step, brief, facts_of, note


def start(event: ProgramStarted) -> Step:
    lines = source_lines(event)
    return Step(
        kind="program",
        state="running",
        title=f"Program {event.number}",
        tag=counted(len(lines), "line"),
        preview=brief(" ".join(lines)),
        key="program",
        result=digest(event.source),
        code={"lines": lines, "error_line": None},
    )


def add_end(program: Step, event: ProgramEnded) -> None:
    program.state = "error" if went_wrong(event) else "ok"
    program.facts = {"ending": describe_ending(event)}
    program.texts = facts_of({"Error": event.error, "Printed": event.output})
    program.code = (program.code or {}) | {"error_line": event.line if went_wrong(event) else None}


def end(event: ProgramEnded) -> Step | None:
    """None for a program that only gave the answer, since the next row shows that."""
    if event.state == "finished" and not event.output:
        return None
    title = f"Program {event.number} {describe_ending(event)}"
    step = note("error" if went_wrong(event) else "plain", title, event.error or event.output)
    step.key, step.result = "program end", digest([event.state, event.error, event.output])
    step.texts = facts_of({"Error": event.error, "Printed": event.output})
    return step
