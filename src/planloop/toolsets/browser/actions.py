"""What each of the browser's tools does to the page."""

import asyncio
import time
from collections.abc import Sequence
from urllib.parse import urljoin

from playwright.async_api import Error
from playwright.async_api import TimeoutError as PlaywrightTimeout

from planloop.core.results import ErrorKind, kind_of_status
from planloop.toolsets.browser.binding import lasting_target
from planloop.toolsets.browser.elements import TOGGLES, Element
from planloop.toolsets.browser.errors import NO_REACTION, Declined, Problem, first_line
from planloop.toolsets.browser.gestures import Hands
from planloop.toolsets.browser.grounding.exact import EXACT_QUOTE, exact_quotes
from planloop.toolsets.browser.grounding.words import fold
from planloop.toolsets.browser.locator import Locator, in_words
from planloop.toolsets.browser.observation import View
from planloop.toolsets.browser.page import address_of, off_site
from planloop.toolsets.browser.references import reference_in
from planloop.toolsets.browser.secrets import without_placeholders
from planloop.toolsets.browser.sites import Site, Sites, is_bare_host, with_scheme
from planloop.toolsets.browser.steps import Step, Stepper
from planloop.util.values import shorten

MAX_WAIT_SECONDS = 90
_LOAD_MS = 30_000


class Actions:
    def __init__(self, stepper: Stepper, sites: Sites, start: str) -> None:
        self._stepper, self._sites, self._start = stepper, sites, start
        self._tabs, self._eyes, self._waiter = stepper.tabs, stepper.eyes, stepper.waiter
        self._hands = Hands(stepper.tabs, stepper.eyes, stepper.secrets)
        self.locator = Locator(stepper.eyes, stepper.waiter, self._hands, stepper.grounder)

    def resolved(self, url: str) -> str:
        here = self._tabs.address
        base = here if here.startswith(("http", "file")) else self._start
        return with_scheme(url) if is_bare_host(url.strip()) else urljoin(base, url.strip())

    async def navigate(self, step: Step, url: str) -> None:
        await self.open(step, url := self.resolved(url))
        if (status := self._tabs.traffic.status.get(self._tabs.page, 200)) >= 400:
            await self._waiter.settle()
            raise Problem(
                f"{url} was opened, but the server answered with HTTP {status}.",
                kind_of_status(status),
                effect="done",
            )

    async def open(self, step: Step, url: str) -> None:
        if not self._sites.allow(url):
            raise off_site(url)
        page = await self._tabs.usable_page()
        self._stepper.begin(step, f"Opened {shorten(url, 200)}.", None)
        try:
            await page.goto(url, wait_until="commit", timeout=_LOAD_MS)
        except PlaywrightTimeout:
            self._tabs.give_up_on(page)
            step.said = ""
            raise Problem(
                f"{url} did not answer in {_LOAD_MS // 1000} seconds.", ErrorKind.TIMEOUT
            ) from None
        except Error as error:
            if "Download is starting" in str(error):
                step.wants_download = True
                return
            step.said = ""
            await self._waiter.settle()
            # The tab now shows an error page, and loading it again is what any user would do.
            raise Problem(
                f"{url} could not be opened: {first_line(error).partition(' at ')[0]}.",
                ErrorKind.DISCONNECTED,
                effect="done",
            ) from None

    async def back(self, step: Step) -> None:
        page = self._tabs.page
        session = await page.context.new_cdp_session(page)
        history = await session.send("Page.getNavigationHistory")
        await session.detach()
        earlier = history["entries"][: history["currentIndex"]]
        if not earlier or earlier[-1]["url"] == "about:blank":
            raise Declined("There is no earlier page in this tab.", ErrorKind.NOT_FOUND)
        self._stepper.begin(step, "Went back.", None)
        await page.go_back(wait_until="commit", timeout=_LOAD_MS)

    async def click(self, step: Step, target: str, *, twice: bool = False) -> None:
        verb = "Double-clicked" if twice else "Clicked"
        step.clicked = await self._bound(step, target, "point" if twice else "click", verb)
        step.changes_page = step.clicked.role not in ("textbox", "combobox")
        await self._hands.click(step.clicked, twice=twice)

    async def download(self, step: Step, target: str) -> None:
        step.wants_download = True
        await self._hands.click(await self._bound(step, target, "click", "Clicked"))

    async def hover(self, step: Step, target: str) -> None:
        await self._hands.hover(await self._bound(step, target, "point", "Hovered over"))

    async def type_text(self, step: Step, target: str, text: str, *, submit: bool) -> None:
        element = await self._bound(step, target, "type", "Typed into")
        step.changes_page = submit
        holds = await self._hands.type(element, text)
        if submit:
            step.said = f"{step.said[:-1]} and pressed Enter."
            step.before = await self._eyes.look()
            await self._hands.press("Enter")
        if not holds:
            step.said += " The field did not keep the text exactly as typed."

    async def press(self, step: Step, key: str) -> None:
        self._stepper.begin(step, f"Pressed {shorten(key, 40)}.", await self._eyes.look())
        await self._hands.press(key)

    async def check(self, step: Step, target: str, *, checked: bool) -> None:
        state = "checked" if checked else "unchecked"
        element = await self._bound(step, target, "check", state.title())
        if await self._hands.is_checked(element) == checked:
            step.said, step.changes_page = f"{in_words(element)} was already {state}.", False
            step.acted = False
            return
        if element.role == "radio" and not checked:
            raise Declined(
                "Nothing was done: a radio button is unchecked by checking another.",
                ErrorKind.BAD_ARGUMENTS,
            )
        await self._hands.click(element)
        await self._waiter.settle()
        view = await self._eyes.look()
        same = (one for one in view.snapshot.elements if one.address == element.address)
        after = next((one for one in same if one.role in TOGGLES), None)
        if after and step.before and view.looks_like(step.before):
            raise Problem(
                f"{in_words(element)} was clicked, but it did not become {state}.", NO_REACTION
            )

    async def select(self, step: Step, target: str, options: Sequence[str]) -> None:
        chosen = ", ".join(f'"{shorten(option, 80)}"' for option in options)
        element = await self._bound(step, target, "select", f"Selected {chosen} in")
        if element.options is not None:
            step.changes_page = False
            await self._hands.select(element, options)
            return
        if element.kind == "submit" or (element.href and "#" not in element.href):
            raise Declined(
                f"Nothing was done: {in_words(element)} is not a dropdown. Try click.",
                ErrorKind.BAD_ARGUMENTS,
            )
        assert step.before
        for option in options:
            await self._pick(step, element, option, step.before)

    async def _pick(self, step: Step, dropdown: Element, option: str, closed: View) -> None:
        """In a dropdown made of ordinary elements, only what opening it showed can be an option."""
        there = {one.address for one in closed.snapshot.elements if one.role != "option"}
        exact = EXACT_QUOTE.fullmatch(option)
        words, option = (option, exact_quotes(option)[0]) if exact else (f'"{option}"', option)
        shown = (await self._eyes.look()).snapshot.elements
        if not any(one.role == "option" and not one.hover for one in shown):
            await self._hands.click(dropdown)
            step.partly_done = True
            if dropdown.tag == "input" and "readonly" not in dropdown.states:
                await self._hands.type(dropdown, without_placeholders(option) if exact else option)
            await self._waiter.settle()
        found, _ = await self.locator.find(words, "click", argument=None, leave_out=there)
        await self._hands.click(found)
        step.partly_done = True
        await self._waiter.settle()

    async def drag(self, step: Step, source: str, destination: str) -> None:
        onto, _ = await self.locator.find(destination, "point", argument="destination")
        dragged = await self._bound(step, source, "point", "Dragged", argument="source")
        step.said = f"{step.said[:-1]} to {in_words(onto)}."
        await self._hands.drag(dragged, onto)

    async def scroll(self, step: Step, direction: str, target: str | None) -> None:
        element = (await self.locator.find(target, "point"))[0] if target else None
        self._stepper.begin(step, f"Scrolled {direction}.", None)
        if not await self._hands.scroll(direction, element):
            step.said = f"Nothing changed: it cannot scroll {direction} any further."

    async def upload(self, step: Step, target: str, file: str) -> None:
        path = self._stepper.files.for_upload(file)
        element = await self._bound(step, target, "upload", f'Gave "{path.name}" to')
        step.changes_page = False
        await self._hands.upload(element, path)

    async def wait(self, step: Step, text: str | None, seconds: float | None) -> None:
        if seconds is not None and not 0 <= seconds <= MAX_WAIT_SECONDS:
            raise Declined(
                f"A wait is from 0 to {MAX_WAIT_SECONDS} seconds.", ErrorKind.BAD_ARGUMENTS
            )
        step.changes_page, step.said = False, "Waited."
        if not text:
            await asyncio.sleep(seconds or 0)
            return
        limit = self._waiter.seconds * 3 if seconds is None else seconds
        deadline, seen = time.monotonic() + min(limit, MAX_WAIT_SECONDS), None
        while not seen or time.monotonic() < deadline:
            pulse = await self._waiter.pulse()
            if pulse.version != seen:
                seen = pulse.version or (None,)
                if fold(text) in fold(" ".join((await self._eyes.look()).texts)):
                    step.said = f'"{shorten(text, 80)}" is on the page.'
                    return
        raise Problem(
            f'"{shorten(text, 80)}" did not appear in {limit:g} seconds.', ErrorKind.TIMEOUT
        )

    async def switch_tab(self, step: Step, tab: int) -> None:
        pages = self._tabs.pages
        if not 1 <= tab <= len(pages):
            raise Declined(
                f"There is no tab {tab}: they are numbered from 1 to {len(pages)}.",
                ErrorKind.NOT_FOUND,
            )
        self._stepper.begin(step, f"Switched to tab {tab}.", None)
        self._tabs.switch(pages[tab - 1])
        await self._tabs.page.bring_to_front()

    async def close_tab(self, step: Step) -> None:
        if len(self._tabs.pages) < 2:
            raise Declined("The only tab stays open.", ErrorKind.REFUSED)
        self._stepper.begin(step, "Closed the tab.", None)
        await self._tabs.close_current()

    async def answer_dialog(self, step: Step, *, accept: bool, text: str) -> None:
        if not (dialog := self._tabs.dialog):
            raise Declined(
                "No dialog is open. One that is drawn in the page has buttons to click.",
                ErrorKind.NOT_FOUND,
            )
        text = self._stepper.secrets.fill_in(text, self._asking_address())
        self._stepper.begin(step, f"{'Accepted' if accept else 'Dismissed'} the dialog.", None)
        self._tabs.dialog = None
        await (dialog.accept(text or dialog.default_value) if accept else dialog.dismiss())

    def _asking_address(self) -> str:
        """Any frame may have opened a dialog, so it has an address only if they share a site."""
        addresses = [address_of(frame) for frame in self._tabs.page.frames]
        return addresses[0] if len({Site.of(one) for one in addresses}) == 1 else ""

    async def _bound(
        self, step: Step, target: str, action: str, verb: str, argument: str = "target"
    ) -> Element:
        element, view = await self.locator.find(target, action, argument=argument)
        by_reference = reference_in(target) is not None
        lasting = (
            lasting_target(element, action, view.snapshot.elements) if by_reference else target
        )
        step.facts |= {"element": in_words(element), "target": lasting, "on": view.snapshot.url}
        self._stepper.begin(step, f"{verb} {in_words(element)}.", view)
        return element
