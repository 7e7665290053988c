"""Results as JUnit XML, in which a failure and an error are different things too."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from xml.etree import ElementTree

from planloop.core.event import Event
from planloop.jobs.ui_test.job import reason_for
from planloop.jobs.ui_test.verdict import clicks_of, described
from planloop.trace.store import Summary
from planloop.util.terminal import printable
from planloop.util.values import JsonObject

_TAGS = {"pass": None, "fail": "failure"}


@dataclass(frozen=True)
class Outcome:
    """What came of one test."""

    name: str
    #: Empty if it was not run.
    trace: list[Event]

    @property
    def record(self) -> JsonObject:
        summary = Summary.of(self.trace)
        more = {"verdict_reason": summary.end.verdict_reason, "clicks": clicks_of(self.trace)}
        return summary.record | {"name": self.name} | more

    @property
    def reason(self) -> str:
        end = Summary.of(self.trace).end
        return reason_for(end.status, end.reason, end.verdict_reason)


def junit_xml(suite_name: str, outcomes: Sequence[Outcome]) -> bytes:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=_text(suite_name))
    for outcome in outcomes:
        names = {"name": _text(outcome.name), "classname": _text(suite_name), "time": "0"}
        case = ElementTree.SubElement(suite, "testcase", names)
        if outcome.trace:
            _fill(case, outcome)
        else:
            ElementTree.SubElement(case, "skipped", message="The tests were interrupted.")
    totals = {
        "tests": str(len(outcomes)),
        "failures": str(len(suite.findall("*/failure"))),
        "errors": str(len(suite.findall("*/error"))),
        "time": f"{sum(float(case.attrib['time']) for case in suite):.3f}",
    }
    root.attrib |= totals
    suite.attrib |= totals | {"skipped": str(len(suite.findall("*/skipped")))}
    if began := next((outcome.trace[0].time for outcome in outcomes if outcome.trace), None):
        suite.set("timestamp", f"{datetime.fromtimestamp(began, UTC):%Y-%m-%dT%H:%M:%S}")
    ElementTree.indent(root)
    xml: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"


def _fill(case: ElementTree.Element, outcome: Outcome) -> None:
    record, reason = outcome.record, _text(outcome.reason)
    case.set("time", f"{record['usage']['seconds']:.3f}")
    if tag := _TAGS.get(record["verdict"], "error"):
        ElementTree.SubElement(case, tag, type=record["verdict"], message=reason).text = reason
    log = [f"click {n}: {described(click)}" for n, click in enumerate(record["clicks"], 1)]
    lines = [*log, f"planloop view {record['id']}"]
    ElementTree.SubElement(case, "system-out").text = _text("\n".join(lines))


def _text(text: str) -> str:
    """XML cannot hold some characters, even as references."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
