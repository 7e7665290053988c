"""Lists the doubts about each element that a target may mean, in terms that hold on any site.

A doubt is a few words, such as `clause quote|unexplained`: a quotation after "for" or "in" is
nowhere around the element. What each costs is learnt, and kept in weights.json. An element with
more doubts never scores higher, whatever was learnt.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from planloop.toolsets.browser.elements import FIELDS, TOGGLES, Element
from planloop.toolsets.browser.grounding.candidates import NOT_SO_EXACT, ONE_LINE, Candidate
from planloop.toolsets.browser.grounding.names import SAME
from planloop.toolsets.browser.grounding.phrase import Kind, Phrase, Term
from planloop.toolsets.browser.grounding.positions import CHROME, SIDES, is_in_header
from planloop.toolsets.browser.grounding.surroundings import is_record
from planloop.toolsets.browser.grounding.vocabulary import (
    CHANGES_MEANING,
    DIALOGS,
    ROLES,
    SORTS,
    VERBS,
)

#: An element with none of these fits the target perfectly.
IMPERFECT = frozenset(
    {"not a perfect fit", "a role that does not pass", "another role, and not named"}
    | {"neither named nor given a role", "named by no telling word", "another number"}
)
OTHER_ROLE = frozenset({"another role", "it states no role"})
_AS_GOOD_AS_WHOLE = ("second name", "icon", "picture")


def describe(
    phrase: Phrase, action: str, found: Sequence[Candidate], elements: Sequence[Element]
) -> None:
    """Give each candidate its features. `elements` are all that can take the action."""
    sorts = {term: _sort_of(phrase, term) for term in phrase.placed}
    roles = Counter(one.role for one in elements)
    rivalry = Rivalry([one for one in found if one.is_likely])
    # The more there is on a page, the likelier a chance resemblance.
    controls = elements[0].root.controls if elements else 0
    crowd = [f"over {count} controls" for count in (12, 25, 60) if controls > count]
    alike = Counter(_sort_of_control(one) for one in elements)
    for one in found:
        shape = _shape(one.element)
        # Where it is matters more for a control that each row has.
        clause = "row's" if alike[_sort_of_control(one.element)] > 1 else "clause"
        one.features = (
            *(f for term in sorts for f in _of_term(phrase, term, sorts[term], one, shape, clause)),
            *_of_head(phrase, one, shape),
            *_of_name(phrase, one, shape),
            *_of_role(phrase, action, one, shape, roles[one.element.role] == 1),
            *_of_state(action, one.element),
            *rivalry.of(one),
            *crowd,
        )


class Rivalry:
    """How each candidate compares with the others in what it explains."""

    def __init__(self, found: Sequence[Candidate]) -> None:
        controls = [one for one in found if one.element.is_control]
        self._said = Counter(said for said, _ in {(one.said, one.naming.text) for one in controls})
        self._explained = {one.explained for one in controls}
        self._whole = {one.said for one in controls if one.is_whole}
        self._to_the_letter = {one.said for one in controls if one.is_to_the_letter}

    def of(self, one: Candidate) -> Iterator[str]:
        if any(one.said < other for other in self._said):
            yield "another says more" if one.said else "another says something"
        if one.said and not one.is_whole and self._said[one.said] > 1:
            yield "another says as much"
            yield from ["another is said whole"] * (one.said in self._whole)
        if one.said in self._to_the_letter and not one.is_to_the_letter:
            yield NOT_SO_EXACT
        if any(one.explained < other for other in self._explained):
            yield "another explains more"


def _sort_of(phrase: Phrase, term: Term) -> str:
    if term.is_exact:
        return "quote" if term.kind is Kind.QUOTE else "number"
    if term.text in DIALOGS:
        return "dialog"
    if term.text in SIDES and not term.capitalised:
        return "side"
    if term.text in VERBS:
        return "verb"
    if any(other.is_exact for other in phrase.neighbours(term)):
        return "sort of name"  # as in: the user "ann"
    if term.capitalised:
        return "capital"
    return "word" if term.is_telling else "loose" if term.text in SORTS else "look"


def _sort_of_control(element: Element) -> object:
    is_in_a_row = element.role in TOGGLES and is_record(element.item)
    return element.role, "" if is_in_a_row else element.name or element.label


def _of_term(
    phrase: Phrase, term: Term, sort: str, one: Candidate, shape: str, clause: str
) -> Iterator[str]:
    zone = phrase.zone_of(term).replace("clause", clause)
    weight = _weight_of(sort)
    if how := one.naming.says.get(term):
        if how != SAME:
            yield from (f"{weight}|only {how}", f"{sort}|only {how}", f"{zone}|only {how}")
        if zone == clause and term.is_exact and not phrase.goes_by_role:
            yield f"its place is in its name|{shape}"
        return
    place, how = one.places[term], one.also.get(term)
    if sort == "dialog" and place.where == "region":
        return
    if zone != clause:
        yield from (f"{zone} {sort}|not in its name", f"{zone} {weight}|not in its name|{shape}")
    if how:
        yield from (f"{zone} {weight}|by {how}", f"by {how}|{shape}")
        yield from [f"by {how}, though named"] * any(map(str.isalpha, one.element.name[1:]))
    elif zone != clause:
        yield from (f"{zone} {sort}|not its own", f"{zone} {weight}|not its own|{shape}")
    if not (place.is_around and place.whole) and how not in _AS_GOOD_AS_WHOLE:
        yield f"{zone} {sort}|not whole around"
    yield from _of_place(phrase, term, sort, one, shape, zone)


def _of_place(
    phrase: Phrase, term: Term, sort: str, one: Candidate, shape: str, zone: str
) -> Iterator[str]:
    place, weight = one.places[term], _weight_of(sort)
    yield from [f"{weight}|nearer another"] * (term in one.outdone)
    if term in one.also:
        return
    yield f"{zone} {weight}|{place.where}"
    if place.where not in ("row", "column") and is_record(one.element.item):
        yield f"{zone} {sort}|not in its row"
    if place.is_around:
        yield f"{zone} {weight}|said by: {place.sort or 'its header'}"
        return
    yield f"{zone} {sort}|unexplained"
    if place.where != "topic":
        yield f"{zone} {sort}|missing"
        beside = [t for t in phrase.neighbours(term) if not t.is_exact]
        if any(t in one.explained for t in beside):
            yield from (f"{sort}|half of a name", f"{zone} {weight}|half of a name")
        if term.is_telling and any(_is_in_its_row(t, one) for t in beside):
            yield "half of its row's name"
        if said := sum(t in one.said for t in beside):
            yield f"{weight}|{'inside' if said > 1 else 'at the end of'} a name|{shape}"


def _is_in_its_row(term: Term, one: Candidate) -> bool:
    return term.is_telling and term in one.places and one.places[term].where == "row"


def _weight_of(sort: str) -> str:
    return "loose" if sort in ("loose", "look", "side", "sort of name") else "telling"


def _of_head(phrase: Phrase, one: Candidate, shape: str) -> Iterator[str]:
    """Of the words that name the element itself, taken together."""
    says, unsaid = one.naming.says, bool(one.naming.says and not one.is_whole)
    own = [term for term in phrase.placed if phrase.zone_of(term) != "clause"]
    own = [term for term in own if term.is_telling or term.text in SORTS or term in says]
    telling = [term for term in own if term.is_telling] or own
    asked = "role" if not own else "telling" if telling[0].is_telling else "loose"
    left = [term for term in telling if term not in says]
    if left:
        yield f"{asked} head|not all said"
        yield from [f"{asked} head|none said|{shape}"] * (left == telling)
        yield from [f"{asked} head|not all its own"] * any(t not in one.also for t in left)
    if says and not any(term in says for term in own):
        zone = phrase.zone_of(own[0]) if own else "role"
        zone += " in markup" * all(one.also.get(term) == "markup" for term in own)
        yield from (f"{asked} {zone}|a clause is its name", f"a clause is its name|{zone}|{shape}")
    if not any(term.kind is Kind.QUOTE and not term.clause for term in says):
        yield "its name is not quoted"
    # "Phone number" for the card number, and "Add to wish list" for Add to cart.
    said = [t for t in phrase.terms if t in says]
    gaps = {other for term in said for other in phrase.neighbours(term) if other in one.places}
    missing = [term for term in phrase.placed if term.is_telling and term not in one.explained]
    if unsaid and any(not term.is_exact and term not in one.also for term in gaps):
        yield from ("one word for another", f"another word in a name|{shape}")
    elif unsaid and missing:
        yield "each has a word that the other lacks"
    if not all(map(one.accounts_for, phrase.placed)):
        yield "a word is left over"
    if unsaid or not all(_is_beyond_doubt(phrase, term, one) for term in phrase.placed):
        yield "not a perfect fit"
    yield from ["something unexplained"] * bool(missing)
    if any(term in own for term in missing):
        yield from (
            "head unexplained",
            f"head unexplained|{'named' if says else 'no name'}|{shape}",
        )


def _is_beyond_doubt(phrase: Phrase, term: Term, one: Candidate) -> bool:
    if term in one.naming.says:
        return one.naming.says[term] in (SAME, "within")
    place, how = one.places[term], one.also.get(term)
    if how == "picture" and not any(map(str.isalpha, one.element.name[1:])):
        return True
    if how in ("icon", "markup") or (not term.is_telling and one.accounts_for(term)):
        return True
    if term.text in DIALOGS:
        return place.is_around
    if place.where == "region" and term.clause and not (term.is_exact or term.capitalised):
        return phrase.zone_of(term) == "clause"
    # In "Delete srv-104" the number is a place. In the "Trash" link for "Tea", Trash is a name.
    is_named = not one.naming.says or any(not other.clause for other in one.said)
    is_a_place = phrase.zone_of(term) != "head" or (term.is_exact and is_named)
    return is_a_place and place.is_around and place.whole and term not in one.outdone


def _of_name(phrase: Phrase, one: Candidate, shape: str) -> Iterator[str]:
    naming = one.naming
    yield from [f"from {naming.source}"] * (naming.source != "name")
    yield from ["not whole", f"not whole|{shape}"] * (not one.is_whole)
    yield from ["not to the letter"] * (not one.is_to_the_letter)
    unsaid = [stem for stem in naming.unsaid if not stem.isdigit()]
    yield from (f"{count} unsaid" for count in (2, 3, 5) if len(unsaid) >= count)
    if len(unsaid) < len(naming.unsaid):
        numbered = any(term.text.isdigit() for term in phrase.terms)
        yield "another number" if numbered else "a number unsaid"
    if not CHANGES_MEANING.isdisjoint(unsaid):
        yield from ("meaning unsaid", f"meaning unsaid|{shape}")
        if unsaid[0] in VERBS and not any(term.text in VERBS for term in one.said):
            yield from ["its verb unsaid"] * (shape != "field")
    if naming.says and not one.said and len(phrase.terms) > 1:
        yield "named by no telling word"


def _of_role(
    phrase: Phrase, action: str, one: Candidate, shape: str, is_alone: bool
) -> Iterator[str]:
    element = one.element
    roles = [term for term in phrase.terms if term.kind is Kind.ROLE]
    if not (one.naming.says or is_alone):
        is_drawn = not {"icon", "picture"}.isdisjoint(one.also.values())
        yield f"one of several of its role|{'drawn' if is_drawn else 'not drawn'}"
    if not roles or (len(phrase.terms) == 1 and one.naming.says):
        yield f"{action}|{shape}"
        yield "no role given" if one.naming.says else "neither named nor given a role"
        return
    role = next((term for term in reversed(roles) if term not in one.naming.says), roles[-1])
    word, (means, passes) = role.text, ROLES[role.text]
    drawn = {element.role, "combobox"} if element.is_dropdown else {element.role}
    if word in ("textarea", "editor") and element.kind not in ("multiline", "editor"):
        yield ONE_LINE
    if drawn & means or (not means and element.is_icon and element.is_control):
        return
    if element.role == "clickable" and element.role in passes:
        yield from ["it states no role"] * (role not in one.also)
        return
    yield from (f"{action}|{shape}", f"another role|{max(means, default='icon')}|{shape}")
    yield from ["another role, and not named"] * (not one.is_whole)
    yield "another role" if drawn & passes else "a role that does not pass"


def _of_state(action: str, element: Element) -> Iterator[str]:
    points = action == "point"
    above = {scope.role for scope in element.ancestors()}
    states = {
        "covered": element.covered,
        "disabled": "disabled" in element.states,
        "read-only": "readonly" in element.states and action == "type",
        "no dropdown": action == "select" and not element.is_dropdown,
        "in the page's chrome": not above.isdisjoint(CHROME),
        "a button that submits nothing": element.role == "button" and element.kind != "submit",
        "heads a column": "row" in above and is_in_header(element),
        "text that takes no clicks": not (element.is_control or element.handled or points),
    }
    return (state for state, holds in states.items() if holds)


def _shape(element: Element) -> str:
    if element.role in TOGGLES or element.role in FIELDS:
        shape = "toggle" if element.role in TOGGLES else "field"
        return shape if element.names or element.label else f"nameless {shape}"
    if not element.is_control:
        return element.role
    if element.is_icon:
        return "icon" if any(map(str.isalpha, element.name[1:])) else "nameless icon"
    return "link" if element.role == "link" else "button"
