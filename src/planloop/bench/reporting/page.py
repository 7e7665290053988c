"""The report as one HTML file, with no script and no request."""

import os
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from planloop.bench.reporting.layout import FAILURES, Section, cost_measure, sections, title_of
from planloop.bench.reporting.plot import success_against_cost
from planloop.bench.reporting.summary import natural
from planloop.bench.reporting.tallies import grouped
from planloop.bench.results import Result
from planloop.util.values import JsonObject

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""
_MARKS = {"pass": "✓", "fail": "✗", "errored": "!", "unchecked": "?"}
#: With more repeats than this, a failure's kind is shown only under the pointer.
_ROOM_FOR_WORDS = 2


def write_page(file: Path, summary: JsonObject, runs: Sequence[Result]) -> None:
    results = Path(summary["results"])
    if file.suffix.lower() in (".jsonl", ".json") or file.resolve() == results.resolve():
        raise ValueError(f"{file} would be lost, or taken for data: name the page NAME.html.")
    page = "\n".join(_parts(summary, runs, os.path.relpath(results.parent, file.absolute().parent)))
    try:
        file.write_text(page, "utf-8", "backslashreplace")
    except OSError as error:
        raise ValueError(f"{file} cannot be written: {error.strerror}.") from None


def _parts(summary: JsonObject, runs: Sequence[Result], to_results: str) -> Iterator[str]:
    title, style = escape(title_of(summary)), (files(__package__) / "page.css").read_text("utf-8")
    yield f"{_HEAD}<title>{title}</title><style>{style}</style><main><h1>{title}</h1>"
    yield from (f'<p class="warning">{escape(warning)}</p>' for warning in summary["warnings"])
    for section in sections(summary):
        cost = cost_measure(summary) if section.has_plot else None
        yield _section(section, success_against_cost(summary, cost) if cost else "")
    if left_out := summary["left_out"]:
        rows = [list(row) for row in left_out.items()]
        yield _section(Section("Tasks left out", ["Task", "Why"], rows, names=2))
    if runs:
        yield _runs(list(summary["arms"]), runs, to_results)
    yield "</main></html>"


def _section(section: Section, drawing: str = "") -> str:
    rows = [[escape(cell) for cell in row] for row in section.rows]
    notes = "".join(f"<p>{escape(note)}</p>" for note in section.notes)
    table = _table(section.head, rows, section.names)
    return f"<section><h2>{escape(section.title)}</h2>{table}{notes}{drawing}</section>"


def _table(head: list[str], rows: list[list[str]], names: int) -> str:
    def row(tag: str, cells: list[str]) -> str:
        openings = (f'<{tag} class="name">' if n < names else f"<{tag}>" for n in range(len(cells)))
        return "<tr>" + "".join(map(str.__add__, openings, cells))

    body = "\n".join(row("td", cells) for cells in rows)
    return f"<table><thead>{row('th', list(map(escape, head)))}<tbody>{body}</table>"


def _runs(arms: list[str], runs: Sequence[Result], to_results: str) -> str:
    by_task, rows = grouped(runs, lambda run: run.task), []
    for task in sorted(by_task, key=natural):
        in_order = sorted(by_task[task], key=lambda run: natural(run.repeat))
        by_arm = grouped(in_order, lambda run: run.arm)
        cells = (by_arm.get(arm, []) for arm in arms)
        marks = (" ".join(_mark(r, to_results, len(own)) for r in own) for own in cells)
        rows.append([escape(task), *marks])
    note = "<p>Each mark links to its run's trace. <code>planloop view FILE</code> draws one.</p>"
    note *= any(run.trace for run in runs)
    table = _table(["Task", *arms], rows, len(arms) + 1)
    return f"<section><h2>Runs</h2>{table}{note}</section>"


def _mark(run: Result, to_results: str, repeats: int) -> str:
    kind = FAILURES.get(run.failure or "", run.failure)
    kind = ", ".join(filter(None, (kind, "harmful" if run.harmful else None)))
    text = _MARKS[run.verdict] + (f" {kind}" if kind and repeats <= _ROOM_FOR_WORDS else "")
    about = escape(f"repeat {run.repeat}: {run.error or kind or run.verdict}")
    link = f' href="{escape(_address(run.trace, to_results))}"' if run.trace else ""
    return f'<a class="{run.verdict}" title="{about}"{link}>{escape(text)}</a>'


def _address(trace: str, to_results: str) -> str:
    """Anything but a web address is a path, so a line cannot link to a script."""
    if trace.startswith(("https://", "http://")):
        return trace
    return quote(Path(to_results, trace).as_posix().replace("//", "/"), errors="replace")
