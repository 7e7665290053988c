"""Finds the one element that a target means, and the words that will find it in another run."""

import contextlib
import time
from collections.abc import Collection, Sequence

from playwright.async_api import Error

from planloop.core.results import ErrorKind
from planloop.toolsets.browser.binding import READ, can_take, ground, lasting_target, shortlist
from planloop.toolsets.browser.elements import Address, Element
from planloop.toolsets.browser.errors import DISABLED, Declined, Moved, Problem
from planloop.toolsets.browser.gestures import Hands
from planloop.toolsets.browser.grounding.base import Grounder
from planloop.toolsets.browser.grounding.exact import as_compared, texts_in
from planloop.toolsets.browser.grounding.overlap import nearest
from planloop.toolsets.browser.grounding.phrase import Kind, read_phrase
from planloop.toolsets.browser.grounding.surroundings import Surroundings
from planloop.toolsets.browser.observation import View, inert
from planloop.toolsets.browser.page import Eyes, Waiter
from planloop.toolsets.browser.references import reference_in
from planloop.toolsets.browser.shortlist import choices_for
from planloop.util.values import JsonObject, shorten

MAX_TARGET_CHARACTERS = 1000
_LISTED = 6
_ROWS_HOVERED = 3


def in_words(element: Element) -> str:
    """An element with the row that it is in."""
    title = element.item.title if element.item else ""
    apart = title and title not in (*element.names, element.label)
    return inert(f'{element} in "{shorten(title, 60)}"' if apart else str(element))


class Locator:
    def __init__(self, eyes: Eyes, waiter: Waiter, hands: Hands, grounder: Grounder) -> None:
        self._eyes, self._waiter, self._hands, self._grounder = eyes, waiter, hands, grounder

    async def find(
        self,
        target: str,
        action: str,
        *,
        argument: str | None = "target",
        leave_out: Collection[Address] = (),
    ) -> tuple[Element, View]:
        """The element, and the look at the page that it was found in. Raises Problem.

        Args:
            argument: The tool's argument that the target is, for which the model may pick another.
        """
        if not target.strip() or len(target) > MAX_TARGET_CHARACTERS:
            raise Declined(
                f"A target has from 1 to {MAX_TARGET_CHARACTERS} characters.",
                ErrorKind.BAD_ARGUMENTS,
            )
        started, hovered, is_late = time.monotonic(), False, False
        view = await self._eyes.look()
        while True:
            found = self._candidates(view, target, action, leave_out)
            if len(found) == 1 and (action in ("point", READ) or "disabled" not in found[0].states):
                return found[0], view
            if len(found) > 1:
                raise self._ambiguous(view, target, found)
            if not (found or hovered or reference_in(target)):
                hovered = True
                if revealed := await self._by_hovering(view, target, action):
                    return revealed
            if not await self._waiter.for_change(None, started):
                latest = await self._eyes.look()
                # One more try is owed to a page that arrived just as the time ran out.
                if not (latest.looks_like(view) or is_late):
                    view, is_late = latest, time.monotonic() - started >= self._waiter.seconds
                    continue
                raise self._missing(latest, target, action, found, argument)
            view = await self._eyes.look()

    def _candidates(
        self, view: View, target: str, action: str, leave_out: Collection[Address] = ()
    ) -> list[Element]:
        snapshot = view.snapshot
        if (reference := reference_in(target)) is None:
            elements = [one for one in snapshot.elements if one.address not in leave_out]
            return ground(self._grounder, target, action, elements)
        if found := self._eyes.references.find(snapshot, reference):
            if not can_take(action, found):
                raise Declined(
                    f"Nothing was done: {reference} is {found}, and cannot {action}.",
                    ErrorKind.BAD_ARGUMENTS,
                )
            return [found]
        # Text such as "e2" may be a name, but never once it has been given out as a reference.
        if self._eyes.references.was_given(reference):
            raise Declined(
                f"Nothing was done: {reference} is no longer on the page, or has changed.",
                ErrorKind.NOT_FOUND,
            )
        return ground(self._grounder, target, action, snapshot.elements)

    async def _by_hovering(
        self, view: View, target: str, action: str
    ) -> tuple[Element, View] | None:
        """A script may add a row's controls only while the mouse is over it."""
        phrase = read_phrase(target)
        around = Surroundings(phrase, view.snapshot.root)
        anchors = [t for t in phrase.terms if t.is_exact or (t.clause and t.kind is Kind.WORD)]
        mentions = [mention for term in anchors[-1:] for mention in around.mentions(term)]
        rows = {
            m.element.item or m.element: m.element
            for m in sorted(mentions, key=lambda m: not m.whole)
        }
        revealed = []
        for text in rows.values() if len(phrase.terms) > 1 and len(rows) <= _ROWS_HOVERED else ():
            with contextlib.suppress(Error, Moved, Problem):
                await self._hands.hover(next(e for e in text.walk() if e.address[1]))
                await self._waiter.settle()
                view = await self._eyes.look()
                if len(found := self._candidates(view, target, action)) == 1:
                    revealed.append((text, found[0], view))
        if len(revealed) != 1:
            return None
        text, element, view = revealed[0]
        if len(rows) > 1:  # the mouse has moved on since
            await self._hands.hover(next(e for e in text.walk() if e.address[1]))
            await self._waiter.settle()
            view = await self._eyes.look()
            found = self._candidates(view, target, action)
            return (found[0], view) if len(found) == 1 else None
        return element, view

    def _ambiguous(self, view: View, target: str, found: Sequence[Element]) -> Problem:
        return Declined(
            f"Nothing was done: {len(found)} elements fit {shorten(target, 200)!r} equally. Name "
            f"its row or position, or give a reference. They are: {self._listed(view, found)}.",
            ErrorKind.AMBIGUOUS,
        )

    def _missing(
        self, view: View, target: str, action: str, found: Sequence[Element], argument: str | None
    ) -> Problem:
        if found:
            return Declined(f"Nothing was done: {in_words(found[0])} is disabled.", DISABLED)
        for quote in read_phrase(target).quotes:
            if quote.strict and as_compared(quote.text) not in texts_in(view.snapshot.root):
                wanted = shorten(quote.text, 200)
                return Declined(
                    f'Nothing was done: nothing on the page is exactly "{wanted}".',
                    ErrorKind.NOT_FOUND,
                    exact=True,  # there is no such record, which no other words would mend
                )
        able = [one for one in view.snapshot.elements if can_take(action, one)]
        near = self._listed(view, nearest(target, able, _LISTED))
        listing = f" The nearest: {near}." if near else ""
        return Declined(
            f"Nothing was done: no element fits {shorten(target, 200)!r}.{listing}",
            ErrorKind.NOT_FOUND,
            **(self._choices(view, target, action, argument) if argument else {}),
        )

    def _choices(self, view: View, target: str, action: str, argument: str) -> JsonObject:
        elements = view.snapshot.elements
        references = self._eyes.references.of(view.snapshot)
        offered = choices_for(
            argument,
            target,
            action,
            view.snapshot,
            shortlist(self._grounder, target, action, elements),
            lambda one: references.get(one) or lasting_target(one, action, elements),
        )
        return offered[0].facts if offered else {}

    def _listed(self, view: View, elements: Sequence[Element]) -> str:
        references = self._eyes.references.of(view.snapshot)
        shown = [
            f"{in_words(one)} [{references[one]}]" if one in references else in_words(one)
            for one in elements[:_LISTED]
        ]
        return "; ".join(shown + ["…"] * (len(elements) > _LISTED))
