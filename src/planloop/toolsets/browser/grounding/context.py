"""The default grounder: an element, or its place, must account for every word of a target."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from planloop.toolsets.browser.elements import FIELDS, TOGGLES, Element
from planloop.toolsets.browser.grounding.base import Grounder
from planloop.toolsets.browser.grounding.naming import Naming, is_icon, name_match, worth
from planloop.toolsets.browser.grounding.phrase import Kind, Phrase, Term, read_phrase
from planloop.toolsets.browser.grounding.positions import by_position, nth_of_a_series
from planloop.toolsets.browser.grounding.surroundings import Place, Surroundings
from planloop.toolsets.browser.grounding.vocabulary import ROLES, VERBS

#: Scores closer than this are a tie.
_MARGIN = 0.08
_NEEDED = (Kind.WORD, Kind.QUOTE)


@dataclass
class _Fit:
    element: Element
    score: float
    #: The terms that the element's own name does not account for.
    left: list[Term]
    scopes: list[Element] = field(default_factory=list)


class ContextGrounder(Grounder):
    def choose(self, words: str, action: str, elements: Sequence[Element]) -> Sequence[Element]:
        phrase = read_phrase(words)
        if not elements or not phrase.terms:
            return []
        *_, root = elements[0], *elements[0].ancestors()
        around = Surroundings(phrase, root)
        fits = [fit for one in elements if (fit := _assess(phrase, action, one, around))]
        if not fits:
            return nth_of_a_series(phrase, elements, around)
        top = max(fit.score for fit in fits)
        best = [fit for fit in fits if fit.score > top - _MARGIN]
        chosen = _distinct([fit.element for fit in best if not _is_outdone(fit, best)])
        chosen = by_position(phrase, best[0].left, chosen)
        focused = [element for element in chosen if element.focused and element.value]
        return focused if action == "type" and len(focused) == 1 and not best[0].left else chosen


def _assess(phrase: Phrase, action: str, element: Element, around: Surroundings) -> _Fit | None:
    naming = name_match(phrase, element)
    left = [t for t in phrase.terms if t not in naming.weights and t.kind is not Kind.FILLER]
    roles = [term for term in left if term.kind is Kind.ROLE]
    role_score = _role_score(roles, element)
    if role_score is None or not _speaks_for_itself(naming, left, action, element):
        return None
    fit = _Fit(element, naming.score + role_score + _usability(action, element), left)
    named = any(term.clause == 0 and term.kind in _NEEDED for term in naming.weights)
    for terms in _groups(phrase, left):
        place = around.place(element, terms)
        if place and terms[0].clause == 0 and not named and not _stands_for(element, place):
            place = None
        if place is None:
            if terms[0].kind in _NEEDED:
                return None
            continue
        weight = 0.3 if place.by_markup else 0.5 + 0.15 * place.whole
        fit.score += weight * sum(map(worth, terms))
        if terms[0].kind in _NEEDED:
            fit.scopes.append(place.scope)
    return fit


def _role_score(terms: Sequence[Term], element: Element) -> float | None:
    """None if the target names a role that the element cannot pass for."""
    if not terms:
        return 0.0
    means = [element.role in ROLES[term.text][0] for term in terms]
    passes = [element.role in ROLES[term.text][1] for term in terms]
    if element.role == "text":
        return -0.3 if element.handled and "clickable" in ROLES[terms[-1].text][1] else None
    if not (means[-1] or passes[-1] or (means[0] and len(terms) > 1)):
        return None
    pictured = terms[-1].text == "icon" and is_icon(element)
    multiline = terms[-1].text in ("textarea", "editor") and element.kind == "multiline"
    return 0.35 * (any(means) or pictured) + 0.2 * multiline


def _speaks_for_itself(naming: Naming, left: Sequence[Term], action: str, element: Element) -> bool:
    """Whether the words about the element itself fit it, before its place is looked at."""
    head = [term for term in left if term.clause == 0]
    needed = [term for term in head if term.kind in _NEEDED]
    if element.role not in FIELDS | TOGGLES and any(term.text in VERBS for term in needed):
        return False
    own = [term for term in naming.weights if term.kind is not Kind.FILLER or naming.whole]
    if any(term.clause == 0 and (term.kind in _NEEDED or naming.whole) for term in own):
        return True
    if element.role in FIELDS | TOGGLES:
        return bool(own) or action != "click" or any(term.kind is Kind.ROLE for term in head)
    if element.role == "text":
        return not needed and any(term.kind is Kind.QUOTE for term in own)
    if needed:  # only an element with no name of its own can go by that of its row
        return not element.names and element.is_control and any(t.kind is Kind.ROLE for t in head)
    return bool(own) or any(term.kind is Kind.ROLE for term in head)


def _stands_for(element: Element, place: Place) -> bool:
    """Whether a group's words can serve as the name of a control in it."""
    scope = place.scope
    kin = FIELDS if element.role in FIELDS else {element.role}
    alone = sum(one.role in kin for one in scope.walk()) == 1
    if element.role in TOGGLES:
        return scope is element.item or (alone and len(scope.content) < 200)
    has_name = bool(element.names or element.label)
    return alone and (place.by_markup or scope is element.item or not has_name)


def _usability(action: str, element: Element) -> float:
    score = -0.4 * element.covered - 0.15 * ("disabled" in element.states)
    if element.role == "text":
        return score - 0.6
    if element.role == "img":
        return score - 0.5
    wrong_kind = action == "click" and element.role == "textbox"
    wrong_kind |= action == "select" and element.role != "combobox"
    wrong_kind |= action == "check" and element.role not in TOGGLES
    wrong_kind |= action == "upload" and element.role != "file"
    wrong_kind |= action == "type" and (element.role != "textbox" or "readonly" in element.states)
    return score - 0.3 * wrong_kind


def _groups(phrase: Phrase, left: Sequence[Term]) -> list[list[Term]]:
    """Words that stand together name one thing, and must be found together."""
    groups: list[list[Term]] = []
    for together, run in groupby(phrase.terms, key=lambda t: t in left and t.kind is Kind.WORD):
        terms = list(run)
        groups += [terms] if together else []
    return groups + [[term] for term in left if term.kind in (Kind.QUOTE, Kind.LOOSE)]


def _is_outdone(fit: _Fit, rivals: Sequence[_Fit]) -> bool:
    """Whether another finds the same words closer by."""
    if not fit.scopes:
        return False
    return any(
        fit.scopes[0] in other.scopes[0].ancestors() for other in rivals[:200] if other.scopes
    )


def _distinct(elements: Sequence[Element]) -> list[Element]:
    """One for each different effect: a link inside a tab, or two links to one page, count once."""
    inner = {ancestor for element in elements for ancestor in element.ancestors()}
    found: dict[object, Element] = {}
    for element in elements:
        goes_somewhere = element.href.startswith(("http", "file")) and not element.href.endswith(
            "#"
        )
        if element not in inner:
            found.setdefault(element.href if goes_somewhere else element.address, element)
    return list(found.values())
