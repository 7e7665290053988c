"""How much of a target the rest of the page accounts for: an element's row, card or section."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from planloop.toolsets.browser.elements import Element
from planloop.toolsets.browser.grounding.phrase import Kind, Phrase, Term
from planloop.toolsets.browser.grounding.quotes import EXACT, is_longer_name, match_quote
from planloop.toolsets.browser.grounding.vocabulary import DIALOGS, FILLER, REGIONS, SYNONYMS
from planloop.toolsets.browser.grounding.words import fold, forms_of, hint_stems, stems_of, words_of


@dataclass(frozen=True)
class Mention:
    element: Element
    #: The target says all of its text, and not just a part.
    whole: bool


@dataclass(frozen=True)
class Place:
    """The smallest group around an element that accounts for some terms."""

    scope: Element
    whole: bool = False
    #: Through the markup or the role of a group, and not through any text.
    by_markup: bool = False


class Surroundings:
    """One target's words on one page."""

    def __init__(self, phrase: Phrase, root: Element) -> None:
        self._phrase, self._root = phrase, root
        self._reach: dict[Term, dict[Element, list[Mention]]] = {}

    def mentions(self, term: Term) -> list[Mention]:
        found = []
        forms = {term.text, *forms_of(term.text)}
        start = "" if term.kind is Kind.QUOTE or term.text in ("email", "todo") else term.text[:3]
        for element, text in self._texts:
            if start not in fold(text):
                continue
            if term.kind is Kind.QUOTE:
                if how := match_quote(term.text, text, self._phrase.stems):
                    found.append(Mention(element, how == EXACT))
            elif forms.intersection(stems := stems_of(text)) and not is_longer_name(
                text, self._phrase.stems
            ):
                found.append(Mention(element, self._says_all(text, stems)))
        return found

    def _says_all(self, text: str, stems: Sequence[str]) -> bool:
        """To the letter: "Winter Lecture" is not all of Winter Lectures."""
        said = words_of(self._phrase.words)
        return all(w in said or s in FILLER for w, s in zip(words_of(text), stems, strict=True))

    @cached_property
    def _texts(self) -> list[tuple[Element, str]]:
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
        return texts

    def is_topic(self, term: Term) -> bool:
        """Whether the page as a whole is about it."""
        return not term.is_exact and term.text in self._topic

    @cached_property
    def _topic(self) -> set[str]:
        headings = [one for one in self._root.walk() if one.tag in ("h1", "h2", "h3", "h4")]
        titles = [one.content for one in headings if one.tag == "h1" or not one.item][:4]
        return {*hint_stems(self._root.hints), *stems_of(" ".join(titles))}

    def place(self, element: Element, terms: Sequence[Term]) -> Place | None:
        """Where all the terms are found together, if that is around this element."""
        left = list(terms)
        row = element.item if is_record(element.item) else None
        in_row, whole, by_markup = row is not None, True, True
        for scope in element.ancestors():
            labels = _labels(scope)
            for term in list(left):
                seen = [
                    m
                    for m in self._reaching(term).get(scope, ())
                    if (in_row or not row or _governs(m))
                    and not _is_own(m, element)
                    and (in_row or term.clause or not _names_a_control(m))
                ]
                if seen or _heads_column(scope, element, term):
                    whole &= not seen or any(mention.whole for mention in seen)
                    by_markup = False
                elif term.is_exact or not ({term.text} | SYNONYMS.get(term.text, set())) & labels:
                    continue
                left.remove(term)
            if not left:
                return Place(scope, whole, by_markup)
            if scope is row:
                if not by_markup and len(terms) > 1:
                    return None  # a row that has only half of a name is another row
                in_row = False
            if any(_has_look_alike(scope, term) for term in left if term.is_exact):
                return None
        return None

    def _reaching(self, term: Term) -> dict[Element, list[Mention]]:
        """For each group, the mentions that speak for it. One in a row speaks for that row only."""
        if term not in self._reach:
            reach = self._reach[term] = {}
            for mention in self.mentions(term):
                for scope in (mention.element, *mention.element.ancestors()):
                    reach.setdefault(scope, []).append(mention)
                    if scope.is_item and _is_sealed(scope):
                        break
        return self._reach[term]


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
    labelled = any(one.labelling for one in islice(item.walk(), 40))
    return item.role in ("row", "listitem", "article") or not labelled


def _governs(mention: Mention) -> bool:
    """Whether text outside a row can speak for it, as a heading does and a message does not."""
    element = mention.element
    titles = (element, *islice(element.ancestors(), 2))
    return mention.whole or any(
        e.role == "heading" or e.tag in ("legend", "caption") for e in titles
    )


def _names_a_control(mention: Mention) -> bool:
    """Words about the element itself cannot be borrowed from some other button or link."""
    around = (mention.element, *islice(mention.element.ancestors(), 3))
    return mention.element.labelling or (
        any(one.is_control for one in around) and not any(one.role == "heading" for one in around)
    )


def _is_own(mention: Mention, element: Element) -> bool:
    return mention.element is element or (
        bool(element.children) and element in islice(mention.element.ancestors(), 4)
    )


def _labels(group: Element) -> frozenset[str]:
    icons = [child.hints for child in group.children if child.role == "img"]
    hints = hint_stems(" ".join([group.hints, group.outer, *icons]))
    floats = DIALOGS if "floating" in hints or (group.parent and hints & DIALOGS) else frozenset()
    return hints | floats | REGIONS.get(group.role, frozenset())


def _heads_column(scope: Element, element: Element, term: Term) -> bool:
    if scope.role != "row":
        return False
    cell = next((e for e in (element, *element.ancestors()) if e.parent is scope), element)
    table = next((e for e in scope.ancestors() if e.role == "table"), scope)
    header = next((e for e in table.walk() if e.role == "row"), scope)
    if (
        header is scope
        or len(header.parts) != len(scope.parts)
        or header.parts[-1].role != "header"
    ):
        return False
    title = header.parts[scope.parts.index(cell)].content
    return bool(match_quote(term.text, title)) or term.text in stems_of(title)


def _has_look_alike(scope: Element, term: Term) -> bool:
    """Whether a small group is about a similar record, so that a wider one must not be asked."""
    if len(scope.content) > 400:
        return False
    wanted, text = fold(term.text), fold(scope.content)
    pattern = re.sub(r"\d+", r"\\d+", re.escape(wanted))
    return not wanted.isdigit() and bool(re.search(pattern, text))
