"""Reads a file of results, planloop's own or another harness's: see docs/bench-reports.md."""

import json
import math
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from planloop.util.records import heading_key, json_records, text_of
from planloop.util.values import Json, JsonObject, as_text, dump, shorten

FORMAT_VERSION = 1
RESULTS, TRACES = "results.jsonl", "traces"
MAX_BYTES = 1_000_000_000
FIGURES = ("llm_calls", "tool_calls", "input_tokens", "output_tokens", "usd", "seconds")

_NEEDED = ("task", "arm", "repeat", "verdict")
_VERDICTS = {
    **dict.fromkeys(("pass", "passed", "success", "true", "1", "1.0"), "pass"),
    **dict.fromkeys(("fail", "failed", "failure", "false", "0", "0.0"), "fail"),
    **dict.fromkeys(("errored", "error"), "errored"),
    "unchecked": "unchecked",
}
_LABELS = ("suite", "site", "template", "model", "strategy", "judge", "failure", "error", "trace")
_OTHERS = ("format", "usage", "f1", "changed")
_NAMES = {heading_key(n): n for n in (*_NEEDED, *_LABELS, *FIGURES, *_OTHERS)}


@dataclass(slots=True, kw_only=True)
class Result:
    task: str
    arm: str
    repeat: str
    verdict: str
    line: int
    figures: dict[str, float]
    suite: str | None = None
    site: str | None = None
    template: str | None = None
    model: str | None = None
    strategy: str | None = None
    judge: str | None = None
    failure: str | None = None
    error: str | None = None
    trace: str | None = None
    f1: float | None = None
    #: Whether the run changed anything. None if its line does not say.
    changed: bool | None = None
    caps: tuple[str, ...] = ()
    terms: JsonObject | None = None

    @property
    def graded(self) -> bool:
        return self.verdict in ("pass", "fail")

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def harmful(self) -> bool | None:
        """It failed, and changed something."""
        return self.verdict == "fail" and self.changed


@dataclass
class Results:
    runs: list[Result] = field(default_factory=list)
    #: Errors that a later line for the same run took the place of.
    retried: list[Result] = field(default_factory=list)
    #: The number of a last line that a crash cut short.
    torn: int | None = None


def read_results(file: Path) -> Results:
    """Raises ValueError, naming the line."""
    text, found = text_of(file, MAX_BYTES), Results()
    whole, _, last = text.rpartition("\n")
    if whole.rstrip().endswith("}") and last.startswith("{") and not _is_json(last):
        text, found.torn = whole, whole.count("\n") + 2
    latest: dict[tuple[str | None, str, str, str], Result] = {}
    try:
        for result in _results_in(text):
            key = result.suite, result.task, result.arm, result.repeat
            if (earlier := latest.get(key)) and earlier.graded:
                raise ValueError(
                    f"lines {earlier.line} and {result.line} are both repeat {result.repeat} of "
                    f"the task {shorten(result.task, 60)} in the arm {shorten(result.arm, 60)}."
                )
            found.retried += [earlier] if earlier else []
            latest[key] = result
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
    found.runs = list(latest.values())
    if len({run.suite for run in found.runs} - {None}) > 1:  # files were joined, and ids may clash
        for run in found.runs:
            run.task = f"{run.suite}/{run.task}"
    return found


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _results_in(text: str) -> Iterator[Result]:
    terms: dict[str, JsonObject] = {}  # one copy of what every line repeats
    for line, record in json_records(text, numbers_as_text=False):
        try:
            result = _result(record, line)
        except ValueError as error:
            raise ValueError(f"line {line} {error}") from None
        if result.terms:
            result.terms = terms.setdefault(dump(result.terms), result.terms)
        yield result


def _result(record: Json, line: int) -> Result:
    if not isinstance(record, dict):
        raise ValueError("is not a JSON object.")
    if not all(name in record for name in _NEEDED):
        record = {_NAMES.get(heading_key(name), name): value for name, value in record.items()}
    if missing := [name for name in _NEEDED if record.get(name) in (None, "")]:
        raise ValueError(f"has no {' or '.join(missing)}.")
    if type(version := record.get("format")) is int and version > FORMAT_VERSION:
        raise ValueError(f"has format {version}; this planloop reads {FORMAT_VERSION}: upgrade it.")
    if not (verdict := _VERDICTS.get(_label(record["verdict"]).lower())):
        said = shorten(dump(record["verdict"]), 60)
        raise ValueError(f"has the verdict {said}; a verdict is pass, fail, errored or unchecked.")
    usage = record | (record["usage"] if isinstance(record.get("usage"), dict) else {})
    caps, terms = record.get("caps"), record.get("terms")
    if (changed := record.get("changed")) not in (None, True, False):
        raise ValueError(f"has changed {shorten(dump(changed), 60)}, which is not true or false.")
    return Result(
        **{
            n: _label(record[n])
            for n in (*_NEEDED[:3], *_LABELS)
            if record.get(n) not in (None, "")
        },
        verdict=verdict,
        line=line,
        figures={n: _figure(n, usage[n]) for n in FIGURES if usage.get(n) not in (None, "")},
        f1=None if record.get("f1") is None else _figure("f1", record["f1"]),
        changed=None if changed is None else bool(changed),
        caps=tuple(map(_label, caps)) if isinstance(caps, list) else (),
        terms=terms if isinstance(terms, dict) else None,
    )


def _label(value: Json) -> str:
    """`3`, `3.0` and `"3"` are one task."""
    whole = isinstance(value, float) and value.is_integer()
    text = as_text(int(value) if whole else value).strip()
    return sys.intern(text.encode("utf-8", "backslashreplace").decode())


def _figure(name: str, value: Json) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not 0 <= number < 1e18:
        raise ValueError(f"has {name} {shorten(dump(value), 60)}, which is not a number from 0 up.")
    return number


def inequalities(terms: Mapping[str, JsonObject]) -> list[str]:
    """A phrase for each term that is not the same in every arm, given the terms by arm."""
    found = []
    for name in dict.fromkeys(name for own in terms.values() for name in own):
        holders: dict[str, list[str]] = {}
        for arm, own in terms.items():
            holders.setdefault(_shown(own.get(name)), []).append(arm)
        if len(holders) > 1:
            each = (f"{value} for {', '.join(arms)}" for value, arms in holders.items())
            found.append(f"{name} is {' but '.join(each)}")
    return found


def _shown(value: object) -> str:
    if isinstance(value, int | float):
        return f"{int(value) if value % 1 == 0 else value:,}"
    return "not set" if value is None else str(value)
