"""Which of a target's terms an element says itself: in its names, its icon or its markup."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

from planloop.toolsets.browser.elements import FIELDS, TOGGLES, Element
from planloop.toolsets.browser.grounding.phrase import Kind, Phrase, Term
from planloop.toolsets.browser.grounding.quotes import EXACT, match_quote
from planloop.toolsets.browser.grounding.vocabulary import FILLER, PICTURES, SYNONYMS
from planloop.toolsets.browser.grounding.words import fold, hint_stems, stems_of

SAME = "same"
_MOST_PARTS = 12
_LONGEST_NAME = 300


@dataclass(frozen=True)
class Naming:
    """One name, laid beside a target."""

    #: How it says each of the terms that it says.
    says: dict[Term, str] = field(default_factory=dict)
    #: Its words that the target leaves out.
    unsaid: tuple[str, ...] = ()
    text: str = ""
    source: str = "none"

    @property
    def strength(self) -> float:
        """Only for choosing among one element's names."""
        worth = {Kind.FILLER: 0.1, Kind.ROLE: 0.4, Kind.QUOTE: 2}
        said = sum(
            worth.get(term.kind, 1) * (1 if how == SAME else 0.6) * (0.3 if term.clause else 1)
            for term, how in self.says.items()
        )
        return said - 0.05 * min(len(self.unsaid), 4)


def likeness(word: str, other: str) -> str | None:
    if word == other:
        return SAME
    if other in SYNONYMS.get(word, ()):
        return "synonym"
    shorter, longer = sorted((word, other), key=len)
    if len(shorter) < 4 or not (word.isalpha() and other.isalpha()):
        return None
    if longer.startswith(shorter[: max(len(shorter) - 2, 4)]):
        return "form" if len(longer) - len(shorter) <= 3 else "a start"
    if longer.endswith(shorter) and len(longer) - len(shorter) <= 3:
        return None  # a prefix that short, as in "unsubscribe", often turns the meaning round
    return ("compound" if word in other else "a piece") if shorter in longer else None


class Names:
    """One target's words, and what has been worked out about them for the page's texts."""

    def __init__(self, phrase: Phrase) -> None:
        self._phrase = phrase
        self._words = [term for term in phrase.terms if term.kind is not Kind.QUOTE]
        self._by_stem: dict[str, list[tuple[Term, str]]] = {}
        self._by_text: dict[str, Naming | None] = {}
        self._by_hints: dict[str, dict[Term, str]] = {}

    def of(self, element: Element) -> list[Naming]:
        """Its names that say something of the target, the best first."""
        found = [
            Naming(naming.says, naming.unsaid, text, source)
            for text, source in _names(element)
            if (naming := self._against(text))
        ]
        return sorted(found, key=lambda naming: -naming.strength)

    def markup(self, element: Element) -> dict[Term, str]:
        """The terms that its authors used for it. They wrote English, whatever the page is in."""
        address = "" if element.href.endswith("#") else element.href.split("/", 3)[-1]
        found = dict.fromkeys(self._in_hints(unquote(address)), "address")
        found |= dict.fromkeys(self._in_hints(element.outer), "wrapper")
        found |= self._in_hints(element.hints)
        found |= {t: "kind" for t, h in self._in_hints(_kind_of(element)).items() if h == "markup"}
        if element.is_icon:
            drawn = {fold(name).strip("\ufe0f") for name in element.names}
            drawn |= hint_stems(
                element.hints if element.names else f"{element.hints} {element.outer}"
            )
            drawn.update(stems_of(element.name))
            for term in self._phrase.terms:
                word = fold(term.text)
                if term.kind is not Kind.ROLE and PICTURES.get(word, {word}) & drawn:
                    found[term] = "icon" if word in drawn else "picture"
        return found

    def _alike(self, stem: str) -> list[tuple[Term, str]]:
        if stem not in self._by_stem:
            found = ((term, likeness(term.text, stem)) for term in self._words)
            self._by_stem[stem] = [
                (term, how)
                for term, how in found
                if how == SAME or (how and term.kind in (Kind.WORD, Kind.LOOSE))
            ]
        return self._by_stem[stem]

    def _in_hints(self, hints: str) -> dict[Term, str]:
        if hints not in self._by_hints:
            stems = hint_stems(hints)
            alike = [pair for stem in stems for pair in self._alike(stem)]
            self._by_hints[hints] = {
                term: "markup" if how == SAME else "like markup"
                for term, how in sorted(alike, key=lambda pair: pair[1] == SAME)
                if term.kind in (Kind.WORD, Kind.LOOSE) or term.text in ("toggle", "slider")
            } | {
                quote: "markup"
                for quote in self._phrase.quotes
                if stems.issuperset(stems_of(quote.text) or [""])
            }
        return self._by_hints[hints]

    def _against(self, text: str) -> Naming | None:
        if text not in self._by_text:
            self._by_text[text] = self._compare(text[:_LONGEST_NAME], text)
        return self._by_text[text]

    def _compare(self, start: str, text: str) -> Naming | None:
        says: dict[Term, str] = {}
        left = list(stems_of(start))
        for quote in self._phrase.quotes:
            if match := match_quote(quote.text, text, self._phrase.stems):
                says[quote] = SAME if match == EXACT else "within"
                left = [] if match == EXACT else [s for s in left if s not in stems_of(quote.text)]
        alike = [(stem, term, how) for stem in left for term, how in self._alike(stem)]
        for stem, term, how in sorted(alike, key=lambda found: found[2] != SAME):
            if term not in says and (stem in left or how in ("compound", "a piece")):
                says[term] = how
                left = [other for other in left if other != stem]
        unsaid = tuple(stem for stem in left if stem not in FILLER or len(stem) > 4)
        if not any(term.kind is not Kind.FILLER for term in says) and (left or not says):
            return None
        return Naming(says, unsaid)


def _kind_of(element: Element) -> str:
    """Words for what it is, and what state it is in."""
    if element.role == "textbox":
        return f"{element.kind} text{' empty' * (not element.value)}"
    return "list menu" if element.is_dropdown else element.kind


def _names(element: Element) -> Iterator[tuple[str, str]]:
    # A click on a wrapper is not a click on the buttons in it, so their names are not its own.
    wraps = element.role == "clickable" and element.controls > 1 and not element.is_dropdown
    for index, name in enumerate(element.names):
        if not (wraps and name.replace(" ", "") == element.content.replace(" ", "")):
            yield name, "second name" if index else "name"
    # In a table, a cell's text is about its whole row, and so no nearer to one control.
    in_table = element.role in TOGGLES and element.item and element.item.role == "row"
    if element.label and not in_table:
        yield element.label, "text beside" if element.names else "label"
    if element.value and element.role in FIELDS:
        yield element.value, "value"
    # A tab's count, or a card's price, is a part that nobody says.
    if element.is_control and len(element.children) > 0:
        parts = [one for one in element.walk() if one.role == "text" and one.content]
        for part in parts if 1 < len(parts) <= _MOST_PARTS else ():
            if next(one for one in part.ancestors() if one.is_control) is element:
                yield part.content, "part"
