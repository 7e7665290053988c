"""Prints what came of `fix`: only the patch goes to standard output."""

import sys
from collections.abc import Iterator, Sequence

from rich.text import Text

from planloop.agent.spec import RunSpec
from planloop.cli.output import terminal
from planloop.core.event import Event
from planloop.jobs.fix.result import PatchJudged, judged_in
from planloop.trace.store import Summary
from planloop.util.terminal import printable
from planloop.util.values import JsonObject, as_text, counted, shorten

_SHOWN_LINES = 6


def is_fix(summary: Summary) -> bool:
    spec = RunSpec.from_manifest(summary.start)
    return spec is not None and spec.kind == "fix"


def print_fix(summary: Summary, events: Sequence[Event], *, as_json: bool) -> bool:
    """Returns whether a patch that should have been applied was not."""
    judged = judged_in(events)
    if as_json:
        fields = judged.data
        fields["verdict_reason"] = fields.pop("reason") or summary.end.verdict_reason
        terminal.print_json(summary.record | fields)
    elif sys.stdout.isatty():
        print(printable(judged.patch), end="", flush=True)
    else:  # as bytes, so that no line end is changed
        sys.stdout.buffer.write(judged.patch.encode())
        sys.stdout.buffer.flush()
    for text in _remarks(summary, judged):
        terminal.console(stderr=True).print(text)
    return bool(judged.apply_error)


def _remarks(summary: Summary, judged: PatchJudged) -> Iterator[Text]:
    spec = RunSpec.from_manifest(summary.start)
    assert spec is not None
    options, end = spec.options, summary.end
    if end.answer is not None:
        yield terminal.line((shorten(as_text(end.answer), 2000), "dim"))
    fate = "left out of the patch" if options["minimal"] else "--minimal drops such edits"
    yield from _edits(judged.extra_edits, f"that the tests did not need ({fate})")
    yield from _edits(judged.test_edits, "to the tests or their set-up (left out of the patch)")
    if judged.reason and judged.reason not in (end.reason, end.verdict_reason):
        yield terminal.line((judged.reason, "yellow"))
    if judged.applied:
        yield terminal.line(f"Applied to {options['project']}.")
    elif judged.apply_error:
        yield terminal.line(("error: ", "bold red"), judged.apply_error)
    elif options["apply"] and judged.patch:
        yield terminal.line(("Nothing was applied.", "yellow"))
    if end.status == "finished" and end.verdict == "unchecked":
        yield terminal.line((f"To check the patch: planloop resume {summary.start.id}", "dim"))


def _edits(edits: Sequence[JsonObject], what: str) -> Iterator[Text]:
    if edits:
        yield terminal.line((f"{counted(len(edits), 'edit')} {what}:", "yellow"))
    for edit in edits:
        yield terminal.line(f"  {edit['path']}:{edit['line']}")
        for sign, side, colour in (("-", "old", "red"), ("+", "new", "green")):
            lines = edit[side].splitlines()
            for text in lines[:_SHOWN_LINES] + ["[...]"] * (len(lines) > _SHOWN_LINES):
                yield terminal.line((f"    {sign} {text[:200]}", colour))
