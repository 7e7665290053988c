"""Turns a finished run into a routine."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from planloop.core.choices import PICK
from planloop.core.event import Event
from planloop.routines.compile.calls import StepWriter
from planloop.routines.compile.draft import ADVICE, Call, Draft, calls_in
from planloop.routines.compile.manifest import opening_page, require_success, uses_of
from planloop.routines.compile.programs import KeptPrograms, programs_of
from planloop.routines.format.helpers import pick_name
from planloop.routines.format.program import Program
from planloop.routines.format.script import FORMAT_VERSION, Script
from planloop.routines.format.steps import lines_for
from planloop.routines.format.templates import NAME
from planloop.strategies.plan.progress import brief_call
from planloop.trace.events import ModelReplied, ModelRequested, Opened, ToolReturned
from planloop.util.values import Json, as_text, shorten

_MOST_UNGUARDED = 20


@dataclass(frozen=True)
class Compiled:
    script: Script
    #: What its owner should know, beyond the script's `unguarded`.
    notes: list[str]
    #: Parts of its programs were left out, so it is good only if it still makes the run's calls.
    is_cut: bool = False


def distil(trace: Sequence[Event], inputs: Mapping[str, Json]) -> Compiled:
    """Raises ValueError."""
    draft, writer, calls = begin(trace, inputs)
    if programs := programs_of(trace, calls):
        kept = KeptPrograms(programs, calls, draft, writer)
        text, is_cut = kept.text(), kept.is_cut
    else:
        text, is_cut = listed_calls(draft, writer, calls), False
    script = script_of(trace, draft, writer, text)
    script.unguarded = list(_unguarded(trace, calls))
    program = Program(text, script.inputs)
    acting = set(ast.walk(program.tree)) - _words_for_people(program)
    used = {node.id for node in acting if isinstance(node, ast.Name)}
    for name in (name for name, one in program.variables.items() if one not in used):
        raise ValueError(
            f"No step of the run used {shorten(draft.inputs[name], 80)!r}, so the input {name} "
            "would change nothing. Give each value as the run wrote it, which `planloop show` "
            f"lists. {ADVICE}"
        )
    return Compiled(
        script,
        list(
            dict.fromkeys(
                [
                    *draft.notes,
                    *_doubts(script, program),
                    *(_worked_out(draft, acting) if programs else ()),
                ]
            )
        ),
        is_cut,
    )


def begin(
    trace: Sequence[Event], inputs: Mapping[str, Json]
) -> tuple[Draft, StepWriter, list[Call]]:
    start = require_success(trace)
    names = [tool["name"] for one in trace if isinstance(one, Opened) for tool in one.tools]
    draft = Draft(task=start.task, inputs=_checked(inputs), pick=pick_name(names))
    draft.typed = {name: value for name, value in inputs.items() if isinstance(value, int | float)}
    calls = calls_in(trace)
    if any(c.action and c.result.facts.keys() >= {"lost", "url"} for c in calls):
        raise ValueError(
            "The run lost its browser when it was interrupted, so its steps do not follow on "
            "from each other. Run the task again, and save that run."
        )
    if not any(call.worked and not call.by_model for call in calls):
        raise ValueError("The run made no tool call that worked, so there is nothing to save.")
    return draft, StepWriter(draft, *opening_page(trace)), calls


def listed_calls(draft: Draft, writer: StepWriter, calls: list[Call]) -> str:
    """A program that makes the run's calls, one after another."""
    for _, group in groupby(calls, key=lambda call: id(call.planned or call)):
        writer.take(list(group))
    steps, results = writer.finish()
    writes = [call.tool for call in calls if not call.read_only]
    lines = lines_for(steps, draft.inputs | draft.typed, (), results, writes)
    return "".join(f"{line}\n" for _, line in lines)


def script_of(trace: Sequence[Event], draft: Draft, writer: StepWriter, program: str) -> Script:
    url = opening_page(trace)[0].facts.get("url", "")
    return Script(
        format=FORMAT_VERSION,
        task=draft.templated(draft.task),
        inputs=draft.inputs | draft.typed,
        secrets=list(dict.fromkeys(writer.secrets)),
        uses=uses_of(require_success(trace), url),
        starts=writer.trail.start if url.startswith("http") else None,
        sees_sign_in=writer.sees_sign_in,
        program=writer.without_passwords(program),
    )


def _unguarded(trace: Sequence[Event], calls: Sequence[Call]) -> Iterator[str]:
    """The reads that the model saw before it chose a write."""
    ended = {event.path: event.seq for event in trace if isinstance(event, ToolReturned)}
    writes = [ended[c.path] for c in calls if c.result.effect != "none" and not c.by_model]
    asking = tuple(f"{call.path}/" for call in calls if call.by_model and call.tool == "ask")
    picks = {e.path for e in trace if isinstance(e, ModelRequested) and e.purpose == PICK}
    replies = (
        e
        for e in trace
        if isinstance(e, ModelReplied) and not e.path.startswith(asking) and e.path not in picks
    )
    chose = max((reply.seq for reply in replies if reply.seq < max(writes, default=0)), default=0)
    reads = (c for c in calls if c.read_only and c.worked and not c.by_model)
    seen = list(dict.fromkeys(brief_call(c.tool, c.args) for c in reads if ended[c.path] < chose))
    yield from seen[:_MOST_UNGUARDED]
    yield from [f"{len(seen) - _MOST_UNGUARDED:,} more"] if seen[_MOST_UNGUARDED:] else ()


def _words_for_people(program: Program) -> set[ast.AST]:
    """The parts of its answers and messages, other than the calls of tools in them."""
    said = [
        node.msg for node in ast.walk(program.tree) if isinstance(node, ast.Assert) and node.msg
    ]
    said += [call for name, call in program.calls if name in ("finish", "print")]
    acts = {node for _, call in program.tool_calls for node in ast.walk(call)}
    return {node for one in said for node in ast.walk(one)} - acts


def _worked_out(draft: Draft, nodes: set[ast.AST]) -> Iterator[str]:
    """A model turns "last Friday" into a date in its head, and writes only the date."""
    texts = {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
    dates = {date for text in texts for date in re.findall(r"\d{4}-\d\d-\d\d", text)}
    if (own := sorted(date for date in dates if date not in draft.task)) and draft.inputs:
        yield f"The model worked out {', '.join(own)}, which no input will change."


def _doubts(script: Script, program: Program) -> Iterator[str]:
    """Where a routine may act on the wrong record, and only its owner can tell."""
    names = [node for node in ast.walk(program.tree) if isinstance(node, ast.Name)]
    keywords = [node for node in ast.walk(program.tree) if isinstance(node, ast.keyword)]
    places = {one.value: one.arg for one in keywords if one.arg}
    for name, example in script.inputs.items():
        uses = {places.get(n, "the program") for n in names if n.id == program.variables[name]}
        if len(text := as_text(example)) < 3 and len(uses) > 1:
            listed = ", ".join(sorted(uses))
            yield f"The input {name} is short, and may stand for another value in one of: {listed}."
        for other in sorted(program.texts) if len(text) > 3 else ():
            if text.casefold() in other.casefold():
                yield f"{shorten(other, 80)!r} is the same for every row, but holds this {name}."
    for _, name, address in program.constants() if script.inputs else ():
        if name == "url" and re.search(r"[/=]\d+(?:[/?&#]|$)", as_text(address)):
            yield f"It opens {address} for every row, and that looks like one record's page."


def _checked(inputs: Mapping[str, Json]) -> dict[str, str]:
    texts = {name: as_text(value).strip() for name, value in inputs.items()}
    for name, text in texts.items():
        if not (isinstance(name, str) and NAME.fullmatch(name)):
            raise ValueError(f"An input's name has only letters, digits and _, unlike {name!r}.")
        if not text or isinstance(inputs[name], list | dict | None):
            raise ValueError(f"The input {name} needs the one value that it had in the run.")
        twins = [other for other, own in texts.items() if own.casefold() == text.casefold()]
        if len(twins) > 1:
            raise ValueError(
                f"The inputs {' and '.join(twins)} have the same value, so their uses cannot be "
                "told apart. Save a run in which they differ."
            )
    return texts
