"""A program and its ending as lines of text."""

from rich.text import Text

from planloop.cli.printing import line
from planloop.trace.events import ProgramEnded, ProgramStarted
from planloop.trace.programs import describe_ending, source_line, source_lines, went_wrong
from planloop.util.values import counted, shorten

_SOURCE_LINES, _OUTPUT_LINES, _WIDTH = 60, 10, 200


def listing(program: ProgramStarted, *, full: bool) -> list[Text]:
    numbered = [(str(number), text) for number, text in enumerate(source_lines(program), 1)]
    title = line((f"program {program.number}", "bold cyan"))
    return [title, *_block(numbered, _SOURCE_LINES, "", full=full)]


def quote(program: ProgramStarted | None, number: int | None, *, full: bool) -> list[Text]:
    """One line of a program, if it has one of that number."""
    text = source_line(program, number) if program else ""
    return _block([(str(number), text)], 1, "", full=full) if text else []


def ending(program: ProgramStarted | None, end: ProgramEnded, *, full: bool) -> list[Text]:
    shown = []
    if end.output.strip():
        shown.append(line((f"program {end.number} printed", "cyan")))
        shown += _block(_unnumbered(end.output), _OUTPUT_LINES, "dim", full=full)
    if went_wrong(end):
        where = f", at line {end.line}" if end.line else ""
        shown.append(line((f"program {end.number} {describe_ending(end)}{where}", "bold red")))
        shown += quote(program, end.line, full=full)
        shown += _block(_unnumbered(end.error or ""), _OUTPUT_LINES, "red", full=full)
    return shown


def _unnumbered(text: str) -> list[tuple[str, str]]:
    return [("", one) for one in text.rstrip().splitlines()]


def _block(rows: list[tuple[str, str]], most: int, style: str, *, full: bool) -> list[Text]:
    """Each row is behind a gutter, so that none can pass for a line of planloop's own."""
    kept = rows if full or len(rows) <= most + 1 else rows[:most]
    shown = [
        line((f"{number:>4} | ", "dim"), (text if full else shorten(text, _WIDTH), style))
        for number, text in kept
    ]
    if left_out := len(rows) - len(kept):
        shown.append(line((f"     … {counted(left_out, 'more line')}", "dim")))
    return shown
