"""Reads what the model wrote into sections, blocks and citations. No markup is passed on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from planloop.jobs.research.brief import title_key
from planloop.jobs.research.evidence import Ledger, Passage
from planloop.jobs.research.prompts import NOT_FOUND
from planloop.jobs.research.search import Log
from planloop.strategies.replies import declared_infeasible
from planloop.util.text import clean

MAX_DRAFT_CHARACTERS = 200_000

Kind = Literal["paragraph", "item", "quotation", "heading"]

_HEADING = re.compile(r"#{1,6} +(.+)|\*\*([^*]+)\*\*:?|([^.\[\]]{1,200}):")
_NUMBERED = re.compile(r"^\W*\d{1,2}[.)] +")
_ITEM = re.compile(r"(?:[-*+•]|\d{1,2}[.)]) +(.*)|(\|.*)")
_RULE = re.compile(r"```.*|~~~.*|[-=*_|: ]*")
_REFERENCES = ("references", "sources", "citations", "bibliography", "works cited")
_RUN_IN = re.compile(r"(?:#{1,6} |\*\*)?(\w[^*:\[\]]{0,200})(?::\*\*|\*\*:|:) +(\S.*)")
_NOT_FOUND = re.compile(rf"\W*(?:{NOT_FOUND}\b|(?i:{NOT_FOUND})\W*(?:\[|$))")

# A citation becomes one private-use character, which no rule for sentences or numbers can split.
_FIRST_MARK = 0xF0000
_MOST_MARKS = 0xFFFD
MARKS = "\U000f0000-\U000ffffd"
#: Stands where a citation of something never retrieved was taken out.
INVENTED = chr(_FIRST_MARK)
CODE = r"`[^`\n]{1,500}`"
_ADDRESS = (
    r"(?:\b[a-z][a-z0-9+]{1,10}://|\bwww\.|\bdoi:\s?"
    r"|(?<![\w.-])(?:[a-z0-9-]{1,60}\.){1,5}(?:com|org|net|gov|edu|io)/)"
    r"(?:[^\s<>()\[\]`\"]|\([^\s()]{0,200}\))+"
)
_CITATION = re.compile(
    rf"(?P<code>{CODE})"
    r"|!?\[(?P<label>[^\[\]]{0,300})\]\((?P<target>(?:[^\s()]|\([^\s()]{0,200}\)){0,2000})"
    r'(?: "[^"]{0,200}")?\)'
    r"|[\[【]{1,2}(?P<inside>[^\[\]【】]{1,300})[\]】]{1,2}"
    r"|\((?P<round>E\d{1,6}(?:[,;] ?E\d{1,6}){0,20})\)"
    r"|\((?P<aside>(?i:source: [^()\[\]]{1,300}|[^\s()\[\]]{1,300}\.(?:md|txt|pdf|html?)"
    r"|[^()\[\]]{1,80} et al\b[^()\[\]]{0,20}))\)"
    rf"|<?(?P<address>(?i:{_ADDRESS}))>?"
)
_IDS = re.compile(
    r"(?:(?:sources?|passages?|see):? )?(?:[\^#]?e?\d{1,6}(?:[,;\s–-]|and|$)*+)++", re.I
)
_ID = re.compile(r"(\d+)(?: ?[–-] ?e?(\d+))?", re.IGNORECASE)
_LIKE_A_SOURCE = re.compile(r"\d|\w[./]\w|^\^|source|\bet al", re.IGNORECASE)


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
        Draft(title, ledger.passages, log, _blocks(lines[title_key(title)]))
        for title, log in logs.items()
    ]
    drafts[-1].aside = "\n".join(lines[None])
    return drafts


def _names(line: str) -> list[str]:
    """What a line might be the heading of."""
    heading = _HEADING.fullmatch(line)
    name = heading[heading.lastindex or 0] if heading else ""
    return [title_key(name), title_key(_NUMBERED.sub("", name))] if name else []


def _blocks(lines: Sequence[str]) -> list[Block]:
    whole = " ".join(lines).strip()
    if _NOT_FOUND.match(whole) or declared_infeasible(whole):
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


def _block(line: str) -> Block:
    if item := _ITEM.fullmatch(line):
        return Block("item", (item[1] or item[2] or "").strip("| "))
    if line.startswith(">"):
        return Block("quotation", line.lstrip("> "))
    if re.match("#{1,6} ", line):
        return Block("heading", line.strip("# "))
    return Block("paragraph", line)


def without_citations(text: str) -> str:
    return Marker({}).mark(text).replace(INVENTED, "")


class Marker:
    """Turns each citation in a text into a mark."""

    def __init__(self, passages: Mapping[str, Passage]) -> None:
        self._passages = list(passages.values())[:_MOST_MARKS]
        self._retrieved = "\n".join(passage.text for passage in self._passages)
        self._addresses = {_bare(found) for found in re.findall(_ADDRESS, self._retrieved, re.I)}

    def mark(self, text: str) -> str:
        return _CITATION.sub(self._replace, re.sub(f"[{MARKS}]", "", text))

    def cited(self, marked: str) -> list[Passage]:
        numbers = (ord(mark) - _FIRST_MARK for mark in re.findall(f"[{MARKS}]", marked))
        return [self._passages[number - 1] for number in numbers if number]

    def _replace(self, found: re.Match[str]) -> str:
        if code := found["code"]:
            inner = self.mark(code[1:-1]) if re.search(rf"\[E\d|{_ADDRESS}", code, re.I) else ""
            return inner if re.search(f"[{MARKS}]", inner) else code
        if found["label"] is not None:
            label = found["label"]
            shown = self._ids(label) if _IDS.fullmatch(label) else self.mark(label)
            known = _bare(found["target"]) in self._addresses
            return shown + (self._named(found["target"]) or ("" if known else INVENTED))
        if address := found["address"]:
            after = address[len(address.rstrip(".,;:!?'*")) :]
            known = _bare(address) in self._addresses
            return address if known else (self._named(address) or INVENTED) + after
        return self._ids(found["round"]) if found["round"] else self._bracketed(found)

    def _bracketed(self, found: re.Match[str]) -> str:
        inside = (found["inside"] or found["aside"]).strip()
        before = re.search(r"\w+$", found.string[max(found.start() - 30, 0) : found.start()])
        # Such as `argv[1]`, or a log's `[pid 7]`, which a passage has too.
        copied = (before[0] if before else "") + found[0] in self._retrieved
        copied = copied or (bool(found["aside"]) and inside in self._retrieved)
        if _IDS.fullmatch(inside):
            return found[0] if copied and before and inside.isdecimal() else self._ids(inside)
        if named := self._named(re.sub(r"(?i)^source: ?", "", inside)):
            return named
        if re.match(r"E\d+\b", inside):  # an id with a remark
            return self._ids(" ".join(re.findall(r"\bE\d{1,6}\b", inside))) or INVENTED
        return found[0] if copied or not _LIKE_A_SOURCE.search(inside) else INVENTED

    def _ids(self, text: str) -> str:
        marks = ""
        for first, last in _ID.findall(text):
            numbers = range(int(first), int(last or first) + 1)
            known = bool(numbers) and numbers[0] > 0 and numbers[-1] <= len(self._passages)
            marks += "".join(chr(_FIRST_MARK + n) for n in numbers) if known else INVENTED
        return marks

    def _named(self, source: str) -> str:
        """Naming a source that was retrieved cites its passages."""
        numbers = (n for n, p in enumerate(self._passages, 1) if _bare(p.source) == _bare(source))
        return "".join(chr(_FIRST_MARK + number) for number in numbers)


def _bare(address: str) -> str:
    return re.sub(r"^(https?://)?(www\.)?", "", address.partition("#")[0]).rstrip(".,;:!?'*/")
