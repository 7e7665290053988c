"""Reads what the model wrote into sections and blocks. None of its markup is passed on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from planloop.jobs.researching.brief import title_key
from planloop.jobs.researching.evidence import Ledger, Passage
from planloop.jobs.researching.prompts import NOT_FOUND
from planloop.jobs.researching.searching import Log
from planloop.strategies.answers import declared_infeasible
from planloop.util.text import clean

MAX_DRAFT_CHARACTERS = 200_000

Kind = Literal["paragraph", "item", "quotation", "heading"]

_HEADING = re.compile(r"#{1,6} +(.+)|\*\*([^*]+)\*\*:?|([^.\[\]]{1,200}):")
_NUMBERED = re.compile(r"^\W*\d{1,2}[.)] +")
_ITEM = re.compile(r"(?:[-*+•]|\d{1,2}[.)]) +(.*)|(\|.*)")
_RULE = re.compile(r"```.*|~~~.*|[-=*_|: ]*")
_REFERENCES = ("references", "sources", "citations", "bibliography", "works cited")
_RUN_IN = re.compile(r"(?:#{1,6} |\*\*)?(\w[^*:\[\]]{0,200})(?::\*\*|\*\*:|:) +(\S.*)")
# A model that must cite may say in words that it has nothing, and cite a passage for that.
_DISCLAIMER = re.compile(
    r"\b(?:passages?|sources?|documents?)(?: \w+)? (?:do|does|did)(?: not|n['’]t) (?:\w+ly )?"
    r"(?:mention|say|cover|provide|contain|specify|state|give|discuss|include)"
    r"|\b(?:no (?:\w+ )?(?:information|mention)|not (?:\w+ )?(?:mentioned|specified|stated|covered"
    r"|provided|given|found))\b.{0,120}\b(?:in|by) the (?:\w+ )?(?:passages?|sources|documents)",
    re.IGNORECASE,
)
_ABSENT = "(is|are) not (available|specified|mentioned|stated|provided)"
_NOT_FOUND = re.compile(rf"\W*(?:{NOT_FOUND}\b|(?i:{NOT_FOUND})\W*(?:\[|$))")


@dataclass(frozen=True)
class Block:
    kind: Kind
    text: str


@dataclass
class Draft:
    title: str
    #: What it may cite, by id.
    passages: Mapping[str, Passage]
    log: Log
    blocks: list[Block] = field(default_factory=list)
    #: What the model wrote outside any section, such as its own references. It is never shown.
    aside: str = ""


def drafts_of(text: str, ledger: Ledger, logs: Mapping[str, Log]) -> list[Draft]:
    """A draft for each title in `logs`."""
    lines: dict[str | None, list[str]] = {None: [], **{title_key(title): [] for title in logs}}
    sole = list(lines)[1] if len(logs) == 1 else None
    key = sole
    for line in map(str.strip, clean(text[:MAX_DRAFT_CHARACTERS]).split("\n")):
        names = _names(line)
        if found := next((name for name in names if name in lines), None):
            key = found
        elif not sole and (led := _RUN_IN.fullmatch(line)) and lines.get(title_key(led[1])) == []:
            key = title_key(led[1])
            lines[key].append(led[2])
        elif any(name in _REFERENCES for name in names):
            key = None
        elif (key and lines[key]) or not line.startswith("#"):
            lines[key].append(line)
    drafts = [
        Draft(title, ledger.passages, log, _blocks(title, lines[title_key(title)]))
        for title, log in logs.items()
    ]
    drafts[-1].aside = "\n".join(lines[None])
    return drafts


def _names(line: str) -> list[str]:
    """What a line might be the heading of."""
    heading = _HEADING.fullmatch(line)
    name = heading[heading.lastindex or 0] if heading else ""
    return [title_key(name), title_key(_NUMBERED.sub("", name))] if name else []


def _blocks(title: str, lines: Sequence[str]) -> list[Block]:
    whole = " ".join(lines).strip()
    if _NOT_FOUND.match(whole) or declared_infeasible(whole) or _only_disclaims(title, whole):
        return []
    blocks: list[Block] = []
    joins = False
    for line in lines:
        if _RULE.fullmatch(line):
            joins = False
            continue
        block = _block(line)
        continues = block.kind == "paragraph" or block.kind == "quotation"
        if joins and continues and block.kind in ("paragraph", blocks[-1].kind):
            blocks[-1] = Block(blocks[-1].kind, f"{blocks[-1].text} {block.text}")
        else:
            blocks.append(block)
        joins = block.kind != "heading"
    return blocks


def _only_disclaims(title: str, text: str) -> bool:
    clauses = re.split(r"(?<=[.\]]) +(?=[A-Z])|, but |; ", text)
    citing = [clause for clause in clauses if "[" in clause]
    absent = f"{re.escape(title_key(title))} {_ABSENT}"
    return bool(citing) and all(
        _DISCLAIMER.search(clause) or re.search(absent, title_key(clause)) for clause in citing
    )


def _block(line: str) -> Block:
    if item := _ITEM.fullmatch(line):
        return Block("item", (item[1] or item[2] or "").strip("| "))
    if line.startswith(">"):
        return Block("quotation", line.lstrip("> "))
    if re.match("#{1,6} ", line):
        return Block("heading", line.strip("# "))
    return Block("paragraph", line)
