"""Where the page says a target's terms, seen from an element: in its row, nearby, or elsewhere."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from planloop.toolsets.browser.elements import Element
from planloop.toolsets.browser.grounding.phrase import Kind, Phrase, Term
from planloop.toolsets.browser.grounding.quotes import EXACT, match_quote
from planloop.toolsets.browser.grounding.vocabulary import (
    DIALOGS,
    FILLER,
    REGIONS,
    SERIES,
    SYNONYMS,
)
from planloop.toolsets.browser.grounding.words import fold, hint_stems, stems_of, words_of

#: What a group is called, by the most controls that it holds.
_SIZES = {"beside": 2, "near": 6, "section": 30}
#: The places that are an element's own.
_AROUND = frozenset({"row", "outer row", "column", "region", *_SIZES})


@dataclass(frozen=True)
class Mention:
    element: Element
    #: The target says all of its text, and not just a part.
    whole: bool

    @cached_property
    def sort(self) -> str:
        around = (self.element, *islice(self.element.ancestors(), 3))
        if any(one.role == "heading" or one.tag in ("legend", "caption") for one in around):
            return "heading"
        if self.element.labelling:
            return "label"
        return "control" if any(one.is_control for one in around) else "text"


@dataclass(frozen=True)
class Place:
    where: str
    #: What says the term there, and whether the target says all of that.
    sort: str = ""
    whole: bool = False
    #: The smallest group that has both it and the element.
    scope: Element | None = None

    @property
    def is_around(self) -> bool:
        return self.where in _AROUND


class Surroundings:
    """One target's words on one page."""

    def __init__(self, phrase: Phrase, root: Element) -> None:
        self._phrase, self._root = phrase, root
        self._said = frozenset(words_of(phrase.words))
        self._mentions: dict[Term, list[Mention]] = {}
        self._reach: dict[Term, dict[Element, Mention]] = {}
        self._rows: dict[Term, set[Element | None]] = {}
        self._labels: dict[Element, frozenset[str]] = {}

    def mentions(self, term: Term) -> list[Mention]:
        if term not in self._mentions:
            self._mentions[term] = list(filter(None, (self._in(term, *one) for one in self._texts)))
        return self._mentions[term]

    def _in(self, term: Term, element: Element, text: str, folded: str) -> Mention | None:
        if term.kind is Kind.QUOTE:
            how = match_quote(term.text, text, self._phrase.stems)
            return Mention(element, how == EXACT) if how else None
        if term.text[-3:-1] not in folded or term.text not in (stems := stems_of(text)):
            return None
        # To the letter: "Winter Lecture" is not all of Winter Lectures.
        pairs = zip(words_of(text), stems, strict=True)
        return Mention(element, all(word in self._said or stem in FILLER for word, stem in pairs))

    @cached_property
    def _texts(self) -> list[tuple[Element, str, str]]:
        texts = []
        for element in self._root.walk():
            if element.role == "text":
                texts += [] if _is_fragment(element) else [(element, element.text)]
                continue
            texts += [(element, name) for name in element.names if name != element.content]
            if element.value and element.item:
                texts.append((element, element.value))
            if len(element.children) > 1 and not any(c.children for c in element.children):
                texts.append((element, element.content))
        return [(element, text, fold(text)) for element, text in texts]

    def is_topic(self, term: Term) -> bool:
        """Whether the page as a whole is about it."""
        return self._topic.issuperset(stems_of(term.text) or [""])

    @cached_property
    def _topic(self) -> set[str]:
        headings = [one for one in self._root.walk() if one.tag in ("h1", "h2", "h3", "h4")]
        titles = [one.content for one in headings if one.tag == "h1" or not one.item][:4]
        return {*hint_stems(self._root.hints), *stems_of(" ".join([self._root.hints, *titles]))}

    def place(self, element: Element, term: Term) -> Place:
        """The nearest place that says the term, or else why there is none."""
        reach = self._reaching(term)
        row = element.item if is_record(element.item) else None
        in_row, region = row is not None, False
        words = {term.text, *SYNONYMS.get(term.text, ())}
        if row and row.role == "row" and reach and _heads_column(element, term):
            return Place("column", whole=True)
        for scope in element.ancestors():
            if (mention := reach.get(scope)) and mention.element is not element:
                where = "row" if in_row else _size_of(scope, row)
                is_later = mention.sort == "heading" and mention.element.order > element.order
                if where == "far" or (is_later and not in_row):
                    break
                return Place(where, mention.sort, mention.whole, scope)
            if scope.parent and not words.isdisjoint(self._labels_of(scope)):
                if not region and scope.controls <= _SIZES["section"]:
                    return Place("region", "small")
                region = True
            if scope.is_item and scope.parent in self._rows[term] and not region:
                is_common = not term.is_exact and self.is_topic(term)
                return Place("topic" if is_common else "another row")
            if scope is row:
                in_row = False
                if term.is_exact and _has_look_alike(scope, term):
                    return Place("another row")
        if region:
            return Place("region", "large")
        if self.is_topic(term):
            return Place("topic")
        return Place("far" if self.mentions(term) else "nowhere")

    def _reaching(self, term: Term) -> dict[Element, Mention]:
        """For each group, the best mention that speaks for it. One in a row speaks for that row."""
        if term not in self._reach:
            reach = self._reach[term] = {}
            lists = self._rows[term] = set()
            for mention in sorted(self.mentions(term), key=_rank):
                for scope in (mention.element, *mention.element.ancestors()):
                    if reach.setdefault(scope, mention) is not mention:
                        break
                    if scope.is_item and _is_sealed(scope):
                        lists.add(scope.parent)
                        break
        return self._reach[term]

    def _labels_of(self, group: Element) -> frozenset[str]:
        if group not in self._labels:
            icons = [child.hints for child in group.children if child.role == "img"]
            hints = hint_stems(" ".join([group.hints, group.outer, *icons]))
            floats = DIALOGS if "floating" in hints or hints & DIALOGS else frozenset()
            hints |= SERIES if is_record(group) and group.is_item else frozenset()
            hints |= {"section"} if any(c.role == "heading" for c in group.children) else set()
            self._labels[group] = hints | floats | REGIONS.get(group.role, frozenset())
        return self._labels[group]


def _rank(mention: Mention) -> tuple[bool, int]:
    return not mention.whole, ("heading", "text", "control", "label").index(mention.sort)


def _size_of(scope: Element, row: Element | None) -> str:
    if row and scope.is_item and is_record(scope):
        return "outer row"
    return next((name for name, most in _SIZES.items() if scope.controls <= most), "far")


def _is_fragment(text: Element) -> bool:
    """Whether it is part of a longer word, as a search's highlighted match often is."""
    siblings = text.parent.children if text.parent else []
    if text.block or len(siblings) < 2 or text.tag not in ("mark", "b", "strong", "em", "u"):
        return False
    index = siblings.index(text)
    after = siblings[index + 1] if index + 1 < len(siblings) else None
    return bool(after and not after.apart and re.match(r"\w\w", text.text[-1:] + after.text[:1]))


def _is_sealed(item: Element) -> bool:
    """A list with no controls, such as a card's features, describes what is around it."""
    siblings = item.parent.children if item.parent else []
    return (any(one.is_item and one.controls for one in siblings) and item.shape != "series") or (
        item.shape == "series" and bool(item.controls or item.order > siblings[0].order)
    )


def is_record(item: Element | None) -> bool:
    """Whether a row stands for one thing of many, and is not a section or a line of a form."""
    if item is None or item.shape == "series":
        return False
    return item.role in ("row", "listitem", "article") or not any(
        one.labelling for one in islice(item.walk(), 40)
    )


def column_of(element: Element) -> str:
    """The heading of the table's column that it is in."""
    row = next((one for one in element.ancestors() if one.role == "row"), None)
    if row is None:
        return ""
    cell = next(one for one in (element, *element.ancestors()) if one.parent is row)
    header = next((one for one in (row.parent or row).children if one.role == "row"), row)
    if header is row or not any(one.role == "header" for one in header.parts[-2:]):
        return ""
    # By where they are drawn, since a cell may span columns, and an empty one is left out.
    middle = cell.box[0] + cell.box[2] / 2
    return next((h.content for h in header.parts if 0 <= middle - h.box[0] < h.box[2]), "")


def _heads_column(element: Element, term: Term) -> bool:
    title = column_of(element)
    return bool(title and (term.text in stems_of(title) or match_quote(term.text, title)))


def _has_look_alike(scope: Element, term: Term) -> bool:
    """Whether a row is about a similar record, so that the page around it must not be asked."""
    wanted, text = fold(term.text), fold(scope.content[:400])
    pattern = re.sub(r"\d+", r"\\d+", re.escape(wanted))
    shorter = len(title := fold(scope.title)) > 2 and title in wanted
    return shorter or (not wanted.isdigit() and bool(re.search(pattern, text)))
