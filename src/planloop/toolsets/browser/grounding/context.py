"""The default grounder: an element, or its place, must account for every word of a target."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from planloop.toolsets.browser.elements import FIELDS, TOGGLES, Element
from planloop.toolsets.browser.grounding.base import Grounder
from planloop.toolsets.browser.grounding.names import Naming, clues_in, name_match, worth
from planloop.toolsets.browser.grounding.phrase import Kind, Phrase, Term, read_phrase
from planloop.toolsets.browser.grounding.positions import (
    by_position,
    by_relation,
    is_in_header,
    nth_of_a_series,
)
from planloop.toolsets.browser.grounding.surroundings import Place, Surroundings, is_record
from planloop.toolsets.browser.grounding.vocabulary import (
    ANOTHER_FIELD,
    DIALOGS,
    FIELD_SORTS,
    ROLES,
    SORTS,
    VERBS,
)
from planloop.toolsets.browser.grounding.words import fold, stems_of, words_of

#: Scores closer than this are a tie.
_MARGIN = 0.08
_NEEDED = (Kind.WORD, Kind.QUOTE)
_PAGE_NUMBER = re.compile(r"\bpage (\d+)", re.IGNORECASE)
_MOVES = {"next", "previous", "back", "search"}


@dataclass
class _Fit:
    element: Element
    score: float
    #: The terms that the element's own name does not account for.
    left: list[Term]
    #: Its own name accounts for words about the element itself.
    is_named: bool = False
    #: The target gives only some of its name.
    is_partial: bool = False
    #: How many of the texts around it the target says in full.
    exactness: int = 0
    scopes: list[Element] = field(default_factory=list)


class ContextGrounder(Grounder):
    def choose(self, words: str, action: str, elements: Sequence[Element]) -> Sequence[Element]:
        related = by_relation(words, elements, lambda part: _best(part, action, elements))
        return _best(words, action, elements) if related is None else related


def _best(words: str, action: str, elements: Sequence[Element]) -> list[Element]:
    phrase = read_phrase(words)
    if not elements or not phrase.terms:
        return []
    root = elements[0].root
    around = Surroundings(phrase, root)
    likely = [one for one in elements if _may_fit(phrase, action, one)]
    fits = [fit for one in likely if (fit := _assess(phrase, action, one, around))]
    if action == "click" and any(fit.element.is_control and fit.is_named for fit in fits):
        fits = [fit for fit in fits if fit.element.role != "text"]
    best = _leading(fits, lambda fit: fit.score)
    best = _leading([fit for fit in best if not _is_outdone(fit, best)], lambda fit: fit.exactness)
    rivals = _named_alike(phrase, best[0], likely) if len(best) == 1 else []
    chosen = _distinct(sorted([*(fit.element for fit in best), *rivals], key=lambda e: e.order))
    if not best or _counts_by_a_sort(phrase, best):
        return nth_of_a_series(phrase, action, elements, around)
    chosen = by_position(phrase, best[0].left, chosen)
    if not chosen and all(t.kind is not Kind.WORD for t in phrase.terms if not t.clause):
        return nth_of_a_series(phrase, action, elements, around)
    being_edited = [element for element in chosen if element.focused and element.value]
    return being_edited if being_edited and "edit" in phrase.stems else chosen


def _named_alike(phrase: Phrase, best: _Fit, others: Sequence[Element]) -> list[Element]:
    """Of several names that only hold a target's words, the shortest is no more likely meant."""
    own = best.element
    if not best.is_partial or any(term.kind in _NEEDED for term in best.left):
        return []
    said = {stem for term in phrase.terms if term.kind in _NEEDED for stem in stems_of(term.text)}
    alike = (one for one in others if (one.role, one.covered) == (own.role, own.covered))
    return [one for one in alike if one is not own and said <= set(stems_of(one.name))]


def _leading(fits: Sequence[_Fit], by: Callable[[_Fit], float]) -> list[_Fit]:
    top = max(map(by, fits), default=0)
    return [fit for fit in fits if by(fit) > top - _MARGIN]


def _counts_by_a_sort(phrase: Phrase, best: Sequence[_Fit]) -> bool:
    """ "The first issue" is one of a list, and not the one link that is named Issues."""
    head = [term for term in phrase.terms if not term.clause and term.kind is not Kind.FILLER]
    counted = any(term.kind is Kind.ORDINAL for term in best[0].left)
    if counted and all(term.kind is Kind.LOOSE and term in best[0].left for term in head):
        return True  # "the title of the first search result" is not the Search button
    if len(best) > 3 or not any(t.kind is Kind.ORDINAL and not t.clause for t in best[0].left):
        return False
    said = set(words_of(phrase.words))
    plural = all(any(f"{word}s" in words_of(fit.element.name) for word in said) for fit in best)
    nouns = all(
        term.kind is not Kind.ROLE
        and term.text not in VERBS - {"search", "order"}
        and term.text[:-1] in phrase.words
        for term in head
    )
    return plural or (
        nouns and not any(is_record(f.element.item) and not is_in_header(f.element) for f in best)
    )


def _may_fit(phrase: Phrase, action: str, element: Element) -> bool:
    """A quick look, which spares most of a page the slow one."""
    if element.role in FIELDS or element.role in TOGGLES or not element.names:
        return True
    if element.is_control and (phrase.goes_by_role or element.is_dropdown):
        return True
    said = " ".join(element.names)
    if element.role != "text" and element.is_icon:
        said = f"{said} {element.hints} {element.kind}"
    return bool(clues_in(phrase).search(fold(f"{said} {element.kind}")))


def _assess(phrase: Phrase, action: str, element: Element, around: Surroundings) -> _Fit | None:
    naming = name_match(phrase, element)
    left = [t for t in phrase.terms if t not in naming.weights and t.kind is not Kind.FILLER]
    if element.role == "textbox" and element.value and "empty" in (term.text for term in left):
        return None
    if element.role == "textbox" and (element.value or element.item):
        left = [term for term in left if term.text not in ("edit", "editing", "rename")]
    roles = [term for term in left if term.kind is Kind.ROLE]
    role_score = _role_score(roles, element)
    if role_score is None or not _speaks_for_itself(naming, left, action, element):
        return None
    # A role word that is in its name too must count for no less than it would otherwise.
    role_score += _role_score([t for t in naming.weights if t.kind is Kind.ROLE], element) or 0
    fit = _Fit(element, naming.score + role_score + _usability(action, element, roles), left)
    heads = [term for term in naming.weights if term.clause == 0 and term.kind is not Kind.FILLER]
    named = fit.is_named = any(term.kind in _NEEDED or naming.whole for term in heads)
    fit.is_partial = named and not naming.whole and not element.is_icon
    if _is_another(phrase, element, naming, left):
        return None
    for terms in _groups(phrase, left):
        # In "the Bristol address", on a page of addresses, only Bristol tells the row.
        telling = [term for term in terms if not around.is_topic(term)] or terms
        first, place = terms[0], around.place(element, terms)
        if not place and first.clause and len(telling) < len(terms):
            place = around.place(element, telling)
        if place and first.clause == 0 and not named and not _stands_for(element, place):
            place = None
        if place and first.kind in _NEEDED and _is_too_far(element, naming, place):
            return None
        if place:
            weight = 0.3 if place.by_markup or (named and not first.clause) else 0.5
            fit.score += weight * sum(map(worth, terms))
            fit.exactness += place.whole and not place.by_markup
            fit.scopes += [place.scope] if first.kind in _NEEDED else []
        elif first.kind in _NEEDED:
            if not _can_go_without(terms, phrase, element, naming, around):
                return None
            fit.score -= 0.1
    return fit


def _is_too_far(element: Element, naming: Naming, place: Place) -> bool:
    """A button is not "the button to confirm" just because the page says "confirm" somewhere."""
    goes_by_place = (
        element.role in ("button", "link") and bool(element.names) and not naming.weights
    )
    return goes_by_place and place.scope is not element.item and place.scope.controls > 4


def _is_another(phrase: Phrase, element: Element, naming: Naming, left: Sequence[Term]) -> bool:
    """Whether it matches in part, but is plainly not the one."""
    if element.role in FIELDS and not naming.whole and any(t.clause == 0 for t in naming.weights):
        return any(term.clause == 0 and term.text in FIELD_SORTS for term in left)
    if any(term.kind is Kind.ORDINAL and term.clause for term in left):
        return is_in_header(element)  # rows are being counted
    page = _PAGE_NUMBER.search(phrase.words)
    return bool(page and page[1] in stems_of(element.name) and len(stems_of(element.name)) > 4)


def _can_go_without(
    terms: Sequence[Term], phrase: Phrase, element: Element, naming: Naming, around: Surroundings
) -> bool:
    """Whether words that nothing near the element says only describe it, and name no other."""
    if any(term.is_exact or term.text in DIALOGS for term in terms):
        return False
    if element.is_dropdown and not element.label and terms[0].clause == 0:
        # A dropdown with no label has only its choice to show, so the rest must single it out.
        is_unlabelled = element.name in ("", element.content) and element.role != "link"
        return (
            is_unlabelled
            and any(t.text in ("dropdown", "selector") for t in phrase.terms)
            and (_is_only_dropdown(element, by_row=phrase.terms[-1].clause > 0))
        )
    if not any(term.kind in (*_NEEDED, Kind.LOOSE) for term in naming.weights):
        is_the_area = "textarea" in phrase.stems and element.kind == "multiline"
        return is_the_area and all(map(around.is_topic, terms))
    if element.role in FIELDS and naming.whole and len(terms) == 1 and not terms[0].clause:
        # "Delivery instructions" is the Instructions field, unless it is another's or a Name.
        telling = any(term.kind is Kind.WORD and term.text not in SORTS for term in naming.weights)
        if telling and terms[0].text not in ANOTHER_FIELD and not around.mentions(terms[0]):
            return True
    harmless = element.role != "button" and not VERBS.intersection(stems_of(element.name)) - _MOVES
    if naming.whole and harmless and len(terms) == 1 and phrase.ends_in_a_sort(terms[0]):
        return True
    if is_record(element.item) and terms[0].clause:
        return False
    if all(map(around.is_topic, terms)):
        return harmless or not is_record(element.item)
    vague = all(term.clause and phrase.is_common_noun(term) for term in terms)
    return naming.whole and harmless and vague and not any(map(around.mentions, terms))


def _is_only_dropdown(element: Element, *, by_row: bool) -> bool:
    root = element.root
    scope = element.item if by_row and element.item else root
    return sum(one.is_dropdown for one in scope.walk()) == 1


def _role_score(terms: Sequence[Term], element: Element) -> float | None:
    """None if the target names a role that the element cannot pass for."""
    if not terms:
        return 0.0
    roles = {element.role, "combobox"} if element.is_dropdown else {element.role}
    means = [bool(roles & ROLES[term.text][0]) for term in terms]
    passes = [element.role in ROLES[term.text][1] for term in terms]
    if element.role == "text":
        return (
            -0.3
            if element.handled and terms[-1].text in ("button", "link", "tab", "menuitem")
            else None
        )
    if terms[-1].text == "checkbox" and element.role == "clickable":
        return 0.0 if "check" in element.hints.lower() else None
    if terms[-1].text == "tab" and not element.names:
        return None
    if not (means[-1] or passes[-1] or (means[0] and len(terms) > 1)):
        return None
    last = terms[-1].text
    pictured = last == "icon" and element.is_icon
    if last in ("textarea", "editor"):
        return 0.55 if element.kind in ("multiline", "editor") else 0.0
    stretched = last == "button" and element.role in TOGGLES
    return 0.35 * (any(means) or pictured) - 0.3 * stretched


def _speaks_for_itself(naming: Naming, left: Sequence[Term], action: str, element: Element) -> bool:
    """Whether the words about the element itself fit it, before its place is looked at."""
    head = [term for term in left if term.clause == 0]
    needed = [term for term in head if term.kind in _NEEDED]
    if element.role not in FIELDS | TOGGLES and any(term.text in VERBS for term in needed):
        return False
    own = [term for term in naming.weights if term.kind is not Kind.FILLER or naming.whole]
    if any(term.clause == 0 and (term.kind in _NEEDED or naming.whole) for term in own):
        return element.role != "img" or not needed or bool(element.names)
    if element.role == "img" and needed:
        return False
    if element.role in FIELDS | TOGGLES or (element.is_dropdown and "combobox" in _meant(head)):
        return bool(own) or action != "click" or any(term.kind is Kind.ROLE for term in head)
    if element.role == "text":
        return not needed and any(term.kind is Kind.QUOTE for term in own)
    if needed:  # only an element with no name of its own can go by that of its row
        return not element.names and element.is_control and any(t.kind is Kind.ROLE for t in head)
    return bool(own) or any(term.kind is Kind.ROLE for term in head)


def _meant(terms: Sequence[Term]) -> set[str]:
    return {role for term in terms if term.kind is Kind.ROLE for role in ROLES[term.text][0]}


def _stands_for(element: Element, place: Place) -> bool:
    """Whether a group's words can serve as the name of a control in it."""
    scope = place.scope
    kin = FIELDS if element.role in FIELDS else {element.role}
    alone = sum(one.role in kin for one in scope.walk()) == 1
    if element.role in TOGGLES:
        return scope is element.item or (alone and len(scope.content) < 200)
    has_name = bool(element.names or element.label)
    return alone and (place.by_markup or scope is element.item or not has_name)


def _usability(action: str, element: Element, roles: Sequence[Term]) -> float:
    score = -0.4 * element.covered - 0.15 * ("disabled" in element.states)
    if element.role == "text":
        return score - 0.6
    if element.role == "img":
        return score - 0.5
    wrong_kind = action == "click" and element.role in {"textbox", *TOGGLES} and not roles
    wrong_kind |= action == "select" and not element.is_dropdown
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
