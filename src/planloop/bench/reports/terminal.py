"""The report in a terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from planloop.bench.reports.layout import COSTS, Section, amount, cost_measure, sections, title_of
from planloop.util.terminal import printable
from planloop.util.values import JsonObject, shorten

_MOST_ROWS = 40
_AXIS = 40


def print_report(console: Console, summary: JsonObject) -> None:
    if not console.is_terminal:  # a file has no edge, and a figure must not be broken over lines
        console.width = max(console.width, 200)
    console.print(_text(title_of(summary), "bold"))
    for warning in summary["warnings"]:
        console.print(_text(f"! {warning}", "yellow"))
    for section in sections(summary):
        console.print()
        console.print(_text(section.title, "bold"))
        _print_table(console, _table(section))
        for note in section.notes:
            console.print(_text(f"  {note}"))
        if section.has_plot and (cost := cost_measure(summary)):
            console.print()
            console.print(_text("Success against cost", "bold"))
            _print_table(console, _plot(summary, cost))


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text).replace("\n", " "), style=style)


def _print_table(console: Console, table: Table) -> None:
    console.print(Padding(table, (0, 0, 0, 2), expand=False), soft_wrap=False)


def _table(section: Section) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for number, heading in enumerate(section.head):
        is_name = number < section.names
        table.add_column(_text(heading), justify="left" if is_name else "right", overflow="fold")
    for row in section.rows[:_MOST_ROWS]:
        table.add_row(*(_text(shorten(cell, 160)) for cell in row))
    if (more := len(section.rows) - _MOST_ROWS) > 0:
        table.add_row(_text(f"and {more:,} more, in the page and in --json", "dim"))
    return table


def _plot(summary: JsonObject, cost: str) -> Table:
    arms = [(name, arm) for name, arm in summary["arms"].items() if arm["success"] is not None]
    axis = "0%".ljust(_AXIS // 2 - 1) + "50%".ljust(_AXIS // 2 - 2) + "100%"
    rows = [
        [name, amount(arm["per_run"][cost]), "".join(_bar(arm))]
        for name, arm in sorted(arms, key=lambda named: named[1]["per_run"][cost])
    ]
    return _table(Section("", ["Arm", COSTS[cost].capitalize(), axis], rows))


def _bar(arm: JsonObject) -> Iterator[str]:
    low, middle, high = (round(arm[name] * _AXIS) for name in ("low", "success", "high"))
    for place in range(_AXIS + 1):
        yield "●" if place == middle else "━" if low <= place <= high else "·"
