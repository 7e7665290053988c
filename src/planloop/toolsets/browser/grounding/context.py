"""The default grounder: it scores each element by its features, and binds only when it is sure."""

from collections.abc import Mapping, Sequence

from planloop.toolsets.browser.elements import FIELDS, TOGGLES, Element
from planloop.toolsets.browser.grounding.base import Grounder
from planloop.toolsets.browser.grounding.candidates import (
    NOT_SO_EXACT,
    ONE_LINE,
    Candidate,
    candidates,
)
from planloop.toolsets.browser.grounding.features import IMPERFECT, OTHER_ROLE, describe
from planloop.toolsets.browser.grounding.phrase import Kind, Phrase, read_phrase
from planloop.toolsets.browser.grounding.positions import (
    by_position,
    by_relation,
    is_in_header,
    is_position,
    nth_of_a_series,
)
from planloop.toolsets.browser.grounding.scorer import Scorer, fitted
from planloop.toolsets.browser.grounding.vocabulary import SERIES


def described(
    phrase: Phrase, action: str, elements: Sequence[Element], *, every: bool = False
) -> list[Candidate]:
    describe(phrase, action, found := candidates(phrase, elements, every=every), elements)
    return found


class ContextGrounder(Grounder):
    def __init__(self, scorer: Scorer | None = None) -> None:
        self._scorer = scorer or fitted()

    def choose(self, words: str, action: str, elements: Sequence[Element]) -> Sequence[Element]:
        related = by_relation(words, elements, lambda part: self._best(part, action, elements))
        return self._best(words, action, elements) if related is None else related

    def shortlist(self, words: str, action: str, elements: Sequence[Element]) -> Sequence[Element]:
        found = described(read_phrase(words), action, elements, every=True)
        scores = self._scorer.scores([one.features for one in found])
        ranked = sorted(zip(scores, found, strict=True), key=lambda pair: -pair[0])
        return distinct([one.element for _, one in ranked])

    def _best(self, words: str, action: str, elements: Sequence[Element]) -> list[Element]:
        phrase = read_phrase(words)
        found = described(phrase, action, elements)
        chances = self._chances(found) if found else {}
        return self._sure_of(phrase, chances) or nth_of_a_series(phrase, action, elements)

    def _chances(self, found: list[Candidate]) -> dict[Candidate, float]:
        scores = self._scorer.scores([one.features for one in found])
        best = found[scores.index(max(scores))]
        against = {ONE_LINE, NOT_SO_EXACT}.difference(best.features)
        rivals = [one for one in found if one.said != best.said or against.isdisjoint(one.features)]
        # Where every word is borne out, the only question left is whether another fits as well.
        if is_perfect := IMPERFECT.isdisjoint(best.features):
            perfect = (one for one in rivals if IMPERFECT.isdisjoint(one.features))
            rivals = [one for one in perfect if not one.said < best.said]
            if not best.naming.says and OTHER_ROLE.isdisjoint(best.features):
                rivals = [one for one in rivals if OTHER_ROLE.isdisjoint(one.features)]
        odds = self._scorer.chances([one.features for one in rivals], or_none=not is_perfect)
        return dict(zip(rivals, odds, strict=True))

    def _sure_of(self, phrase: Phrase, chances: Mapping[Candidate, float]) -> list[Element]:
        """One element, or all of several that the target does not tell apart."""
        if not chances:
            return []
        top = max(chances, key=chances.__getitem__)
        places = [t for t in phrase.terms if is_position(t) and not top.accounts_for(t)]
        same = [one for one in chances if does_the_same(one.element, top.element)]
        if not places and sum(map(chances.__getitem__, same)) >= self._scorer.threshold:
            return distinct([top.element, *(one.element for one in same)])[:1]
        twins = [one for one in chances if one.is_twin_of(top)]
        if sum(map(chances.__getitem__, {*twins, *same})) < self._scorer.threshold:
            return []
        is_counted = any(term.kind is Kind.ORDINAL for term in places)
        is_open = any(term.is_telling and term not in top.explained for term in phrase.placed)
        if is_counted and not _can_be_counted(phrase, top):
            return []
        alike = by_position(phrase, places, distinct([one.element for one in twins]))
        # A word that nothing explains may tell them apart, for a model.
        return [] if is_open and len(alike) > 1 else alike


def _can_be_counted(phrase: Phrase, one: Candidate) -> bool:
    """ "The first search result" counts results, and not the buttons that are named Search."""
    head = [term for term in phrase.terms if not term.clause]
    left = [term for term in head if term in phrase.placed and term not in one.said]
    if is_in_header(one.element) and not one.is_whole:
        return False
    if any(term.kind is Kind.ROLE for term in head):
        return one.element.role in FIELDS | TOGGLES or all(
            term.text in SERIES or one.also.get(term) in ("icon", "picture") for term in left
        )
    is_quoted = any(term.kind is Kind.QUOTE for term in one.said)
    return one.is_whole and (is_quoted or (one.is_to_the_letter and not left))


def _effect(element: Element) -> object:
    goes_somewhere = element.href.startswith(("http", "file")) and not element.href.endswith("#")
    return element.href if goes_somewhere else element.submits or element


def does_the_same(one: Element, other: Element) -> bool:
    """As two links to one page do, or a tab and the link in it."""
    if _effect(one) == _effect(other):
        return True
    return one.content == other.content and (one in other.ancestors() or other in one.ancestors())


def distinct(elements: Sequence[Element]) -> list[Element]:
    """The first of each that does something else. A wrapper gives way to the control in it."""
    wrappers = {
        outer
        for one in elements
        if one.is_control
        for outer in one.ancestors()
        if outer.is_control and outer.content == one.content
    }
    found: dict[object, Element] = {}
    for element in elements:
        if element not in wrappers:
            found.setdefault(_effect(element), element)
    return list(found.values())
