"""One arm's runs, sorted by task, and the figures that need no other arm."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean, median

from planloop.bench.reporting import statistics
from planloop.bench.results import FIGURES, Result
from planloop.util.values import JsonObject

MEASURES = (*FIGURES, "tokens")
_REASONS_KEPT = 5


def measure(run: Result, name: str) -> float | None:
    if name in run.figures or name != "tokens":
        return run.figures.get(name)
    parts = [run.figures.get(part) for part in ("input_tokens", "output_tokens")]
    return None if None in parts else sum(filter(None, parts))


def grouped(runs: Iterable[Result], key: Callable[[Result], str | None]) -> dict[str, list[Result]]:
    groups = defaultdict[str, list[Result]](list)
    for run in runs:
        if (name := key(run)) is not None:
            groups[name].append(run)
    return dict(groups)


def rate(runs: Sequence[Result]) -> float:
    return sum(run.passed for run in runs) / len(runs)


class Tally:
    def __init__(self, runs: Sequence[Result], cluster_of: Mapping[str, str]) -> None:
        self.runs, self.cluster_of = runs, cluster_of
        self.graded = [run for run in runs if run.graded]
        self.by_task = grouped(self.graded, lambda run: run.task)
        self.rates = {task: rate(own) for task, own in self.by_task.items()}
        checked = (run for run in runs if run.verdict != "unchecked")
        #: What `rates` would be if each error were a failure.
        self.worst_rates = {t: rate(own) for t, own in grouped(checked, lambda r: r.task).items()}

    @property
    def record(self) -> JsonObject:
        verdicts, runs = Counter(run.verdict for run in self.runs), self.runs
        failures = Counter(r.failure or "unclassified" for r in self.graded if not r.passed)
        reasons = Counter(run.error for run in runs if run.verdict == "errored" and run.error)
        scores = [run.f1 for run in self.graded if run.f1 is not None]
        harm = [run.harmful for run in runs]
        known = {name: _known(self.graded, name) for name in MEASURES}
        return {
            "model": next((run.model for run in runs if run.model), None),
            "strategy": next((run.strategy for run in runs if run.strategy), None),
            "terms": next((run.terms for run in runs if run.terms), None),
            "tasks": len(self.rates),
            "runs": len(runs),
            "passed": verdicts["pass"],
            "failed": verdicts["fail"],
            "harmful": None if None in harm else harm.count(True),
            "errors": verdicts["errored"],
            "unchecked": verdicts["unchecked"],
            **self._success(),
            "success_if_errors_fail": fmean(self.worst_rates.values())
            if self.worst_rates
            else None,
            "f1": fmean(scores) if scores else None,
            "per_run": {n: sum(own) / len(own) if own else None for n, own in known.items()},
            "median": {name: median(own) if own else None for name, own in known.items()},
            "total": {name: sum(own) if own else None for name, own in known.items()},
            "caps": dict(Counter(cap for run in self.graded for cap in run.caps).most_common()),
            "failures": dict(failures.most_common()),
            "error_reasons": dict(reasons.most_common(_REASONS_KEPT)),
            "solved_templates": [
                name
                for name, own in sorted(grouped(runs, lambda run: run.template).items())
                if all(run.passed for run in own)
            ],
        }

    def _success(self) -> JsonObject:
        if not self.rates:
            return dict.fromkeys(("success", "stderr", "low", "high")) | {"pass_k": []}
        clusters = [self.cluster_of[task] for task in self.rates]
        found = statistics.success(list(self.rates.values()), clusters, len(self.graded))
        counts = [(sum(run.passed for run in own), len(own)) for own in self.by_task.values()]
        interval = {"stderr": found.stderr, "low": found.low, "high": found.high}
        return {"success": found.value, **interval, "pass_k": statistics.pass_k(counts)}


def _known(runs: Sequence[Result], name: str) -> list[float]:
    """Every run's figure, or none: the known ones alone may be the cheap ones."""
    values = [value for run in runs if (value := measure(run, name)) is not None]
    return values if len(values) == len(runs) else []
