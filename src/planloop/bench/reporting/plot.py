"""Success against cost, as SVG."""

import io
import warnings
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

from planloop.bench.reporting.layout import COSTS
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
