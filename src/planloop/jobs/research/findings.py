"""What came of the research: sections, references and problems, and the verdict they add up to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from planloop.core.budget import Usage
from planloop.core.status import Verdict
from planloop.jobs.research.brief import Brief
from planloop.jobs.research.checks import CheckedBlock, Checker, Problem
from planloop.jobs.research.drafts import Draft
from planloop.jobs.research.entailment import Claim, Support
from planloop.jobs.research.evidence import Passage
from planloop.util.values import shorten


@dataclass(frozen=True)
class Section:
    """One section of a report.

    Attributes:
        state: `supported` if it cites evidence. Else `unreachable` if a source failed, and `empty`
            if all of them answered.
        queries: What was searched for it, rewordings included.
        note: Why it has no evidence, or which source failed although it has.
    """

    title: str
    state: Literal["supported", "empty", "unreachable"]
    optional: bool
    queries: list[str]
    note: str


@dataclass(frozen=True)
class Reference:
    """A passage that the report cites as `[number]`."""

    number: int
    source: str
    title: str
    date: str | None
    text: str


@dataclass(frozen=True, kw_only=True)
class Findings:
    brief: Brief
    sections: list[Section]
    #: By title, the text of each section that has evidence.
    blocks: dict[str, list[CheckedBlock]]
    references: dict[Passage, Reference]
    problems: list[Problem]
    searches: int
    usage: Usage
    #: Why there is no report, if the run ended before there was one.
    unfinished: str = ""
    #: Why its sentences could not be judged.
    unjudged: str = ""

    @property
    def verdict(self) -> Verdict:
        if self.unjudged or any(section.state == "unreachable" for section in self.sections):
            return Verdict.ERRORED
        return Verdict.FAIL if self.faults else Verdict.PASS

    @property
    def faults(self) -> list[str]:
        """A sentence on each thing that keeps it from passing."""
        lacking = [
            f"{section.title}: {section.note}"
            for section in self.sections
            if section.state == "unreachable" or (section.state == "empty" and not section.optional)
        ]
        problems = [f"{problem.section}: {problem}." for problem in self.problems]
        return list(filter(None, [self.unfinished, self.unjudged, *lacking, *problems]))

    @property
    def warnings(self) -> list[str]:
        partly = [
            f"{s.title}: {s.note}" for s in self.sections if s.state == "supported" and s.note
        ]
        return self.faults + partly


def claims_in(brief: Brief, drafts: Sequence[Draft]) -> Iterator[Claim]:
    """Those of each section that cites something. Any other is left out of the report."""
    for draft in drafts:
        pieces = [p for block in Checker(brief, draft).check(draft.blocks) for p in block.pieces]
        if any(isinstance(piece, Passage) for piece in pieces):
            yield from (piece for piece in pieces if isinstance(piece, Claim))


def _judged(block: CheckedBlock, title: str, support: Mapping[Claim, Support]) -> CheckedBlock:
    pieces = [
        Problem(title, "claim", shorten(piece.text, 120)) if isinstance(piece, Claim) else piece
        for piece in block.pieces
        if not isinstance(piece, Claim) or support.get(piece) == "unsupported"
    ]
    return CheckedBlock(block.kind, [*pieces])


def assess(
    brief: Brief,
    drafts: Sequence[Draft],
    support: Mapping[Claim, Support],
    searches: int,
    usage: Usage,
) -> Findings:
    sections, blocks, problems = [], {}, []
    references: dict[Passage, Reference] = {}
    for draft in drafts:
        checker = Checker(brief, draft)
        checked = checker.check(draft.blocks)
        says = any(
            isinstance(piece, Problem)
            or (isinstance(piece, Claim) and support.get(piece) != "no_claim")
            for block in checked
            for piece in block.pieces
        )
        checked = [_judged(block, draft.title, support) for block in checked]
        pieces = [piece for block in checked for piece in block.pieces]
        cited = [piece for piece in pieces if isinstance(piece, Passage)]
        found = [piece for piece in pieces if isinstance(piece, Problem)] + checker.problems_aside()
        if supported := bool(cited and says):
            blocks[draft.title] = checked
            for one in cited:
                entry = Reference(len(references) + 1, one.source, one.title, one.date, one.text)
                references.setdefault(one, entry)
        # The text of a section with no evidence is left out, and its numbers go with it.
        problems += [problem for problem in found if supported or problem.kind == "citation"]
        sections.append(_section(brief, draft, supported))
    return Findings(
        brief=brief,
        sections=sections,
        blocks=blocks,
        references=references,
        problems=list(dict.fromkeys(problems)),
        searches=searches,
        usage=usage,
    )


def _section(brief: Brief, draft: Draft, supported: bool) -> Section:
    log, optional = draft.log, draft.title in brief.optional
    queries = list(filter(None, dict.fromkeys(log.queries)))
    causes = {f"{name}: {why.rstrip('.')}." for (name, _), why in log.failures.items()}
    failed = " ".join(sorted(causes))
    if supported:
        note = failed and f"It may be incomplete, as a source failed. {failed}"
        return Section(draft.title, "supported", optional, queries, note)
    if failed:
        note = f"No evidence: the search failed. {failed}"
        return Section(draft.title, "unreachable", optional, queries, note)
    if draft.blocks:
        why = "The model's text drew on no retrieved passage, and is left out."
    elif log.found:
        why = "The passages that were retrieved do not cover it."
    else:
        why = "The searches found nothing." if queries else "No search was made."
    old = f" Sources from before {brief.since} were left out." if log.too_old else ""
    return Section(draft.title, "empty", optional, queries, f"No evidence was found. {why}{old}")
