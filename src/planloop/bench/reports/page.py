"""The report as one HTML file, with its plot inside, no script and no request."""

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

from planloop.bench.reports.layout import COSTS, FAILURES, Section, cost_measure, sections, title_of
from planloop.bench.reports.results import Result
from planloop.bench.reports.summary import grouped, natural
from planloop.util.terminal import printable
from planloop.util.values import JsonObject, shorten

_INK = "#7b8394"  # can be read on a light page and on a dark one
_MARKERS = "osD^vP"


def success_against_cost(summary: JsonObject, cost: str) -> str:
    style = {
        "svg.fonttype": "none",
        "svg.hashsalt": "planloop",
        "text.parse_math": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor"), _INK),
        **dict.fromkeys(("xtick.color", "ytick.color"), _INK),
    }
    arms = {name: arm for name, arm in summary["arms"].items() if arm["success"] is not None}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.simplefilter("ignore")  # of glyphs that its font lacks: the browser draws the text
        figure = Figure(figsize=(8, max(3.6, len(arms) * 0.25)), layout="constrained")
        axes = figure.subplots()
        marks: list[Any] = []
        for number, arm in enumerate(arms.values()):
            rate, marker = arm["success"], _MARKERS[number % len(_MARKERS)]
            reach = [[rate - arm["low"]], [arm["high"] - rate]]
            at = arm["per_run"][cost]
            marks.append(axes.errorbar(at, rate, reach, fmt=marker, capsize=4, clip_on=False))
        dearest = max(arm["per_run"][cost] for arm in arms.values())
        axes.set(xlim=(0, dearest * 1.1), ylim=(0, 1), ylabel="Success, with its 95% interval")
        axes.set_xlabel(f"{COSTS[cost].capitalize()} a run")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.25, color=_INK, linewidth=0.5)
        names = [f" {shorten(printable(name), 40)}" for name in arms]  # a leading _ would hide it
        figure.legend(marks, names, loc="outside right upper", frameon=False)
        drawing = io.StringIO()
        nothing = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(drawing, format="svg", transparent=True, metadata=nothing)
    return drawing.getvalue()[drawing.getvalue().index("<svg") :]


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
