"""Mouse and keyboard actions on elements, with a model's words put as each control takes them."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from playwright.async_api import ElementHandle, Error
from playwright.async_api import TimeoutError as PlaywrightTimeout

from planloop.core.results import ErrorKind
from planloop.toolsets.browser.elements import Element
from planloop.toolsets.browser.errors import NO_REACTION, Declined, Moved, Problem, first_line
from planloop.toolsets.browser.grounding.exact import EXACT_QUOTE, as_compared, exact_quotes
from planloop.toolsets.browser.grounding.quotes import EXACT, WITHIN, match_quote
from planloop.toolsets.browser.page import Eyes, address_of, call
from planloop.toolsets.browser.secrets import Secrets, as_typed
from planloop.toolsets.browser.tabs import Tabs
from planloop.util.values import shorten

_KEYS = {"ctrl": "Control", "cmd": "Meta", "command": "Meta", "option": "Alt", "esc": "Escape"}
_KEYS |= {"return": "Enter", "del": "Delete", "spacebar": "Space", "pageup": "PageUp"}
_KEYS |= {"pagedown": "PageDown"}
for _way in ("Up", "Down", "Left", "Right"):
    _KEYS |= dict.fromkeys((_way.lower(), f"arrow{_way.lower()}"), f"Arrow{_way}")

_FORMS = {
    "date": (
        "%Y-%m-%d",
        ("%Y-%m-%d", "%Y/%m/%d", "%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y"),
    ),
    "time": ("%H:%M", ("%H:%M", "%I:%M %p", "%I:%M%p", "%I %p")),
}
# Only where the day cannot be the month: 03/04 is two different dates.
_SLASHED = ("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y")


def key_named(key: str) -> str:
    def named(part: str) -> str:
        word = part.replace(" ", "").lower()
        return (
            part
            if len(word) <= 1
            else _KEYS.get(
                word, part.strip() if part[0].isupper() and not part.isupper() else word.title()
            )
        )

    parts = re.split(r"(?<=.)\+", key)
    if len(parts) > 1 and len(parts[-1].strip()) == 1:
        parts[-1] = parts[-1].strip().lower()
    return "+".join(map(named, parts))


def as_entered(text: str, kind: str) -> str:
    if kind not in _FORMS or not text:
        return text
    wanted, forms = _FORMS[kind]
    readings = set()
    for form in (*forms, *(_SLASHED if kind == "date" else ())):
        with contextlib.suppress(ValueError):
            readings.add(datetime.strptime(text.strip(), form).strftime(wanted))
    if len(readings) > 1 or (kind == "date" and not readings):
        raise Declined("Nothing was typed: give the date as YYYY-MM-DD.", ErrorKind.BAD_ARGUMENTS)
    return readings.pop() if readings else text


def option_indexes(element: Element, wanted: Sequence[str]) -> list[int]:
    options = element.options or []
    indexes = []
    for text in wanted:
        grades = [_grade(text, one) for one in options]
        best = max(grades, default=0)
        fitting = [n for n, grade in enumerate(grades) if grade == best >= WITHIN]
        if len(fitting) != 1 and not (fitting and best > EXACT):
            near = [options[n] for n in fitting] or [
                o for o in options if text[:3].lower() in o.lower()
            ]
            listed = shorten(" | ".join(near if near and len(options) > 20 else options), 600)
            how_many = "several options" if fitting else "no option"
            raise Declined(
                f"Nothing was selected: {element} has {how_many} {text!r}. It has: {listed}",
                ErrorKind.AMBIGUOUS if fitting else ErrorKind.NOT_FOUND,
                argument="option",
            )
        indexes.append(fitting[0])
    return indexes


def _grade(wanted: str, option: str) -> int:
    if strict := EXACT_QUOTE.fullmatch(wanted):
        (wanted,) = exact_quotes(wanted)
    if wanted == option:
        return EXACT + 1
    if strict:
        return EXACT if as_compared(wanted) == as_compared(option) else 0
    return match_quote(wanted, option) if wanted else 0


_READY_MS = 3000
#: For a browser that is too short of processor time even to look at the element in that long.
_STARVED_MS = 20_000
#: Longer text is put in at once. Up to this, each key is pressed, as autocompletion needs.
_MOST_KEYS = 60
_SET_WHOLE = ("date", "time", "datetime-local", "month", "week", "color", "range", "number")
_COVER = re.compile(r"- (<.*?>.*?) (?:from <.*> subtree )?intercepts pointer events")
# One that has left the page counts, so that the gesture says so.
_IS_READY = """(field, options) => !field.isConnected || (
  field.checkVisibility({ visibilityProperty: true }) && field.getBoundingClientRect().height > 0 &&
  ![field, ...options.map((n) => field.options[n])].some((one) => one?.matches(":disabled")))"""


class Hands:
    def __init__(self, tabs: Tabs, eyes: Eyes, secrets: Secrets) -> None:
        self._tabs, self._eyes, self._secrets = tabs, eyes, secrets

    async def click(self, element: Element, *, twice: bool = False) -> None:
        async with self._on(element, "clickTarget") as handle:
            # A picture that is swapped when the mouse arrives would lose the click.
            if element.is_icon and not (element.names or element.hover):
                await _point(handle.hover)
            frame = self._eyes.frame_of(element)
            point = await call(frame, "freePoint", handle) if element.covered else None
            await _point(handle.click, position=point, click_count=1 + twice, no_wait_after=True)

    async def hover(self, element: Element) -> None:
        async with self._on(element) as handle:
            await _point(handle.hover)

    async def is_checked(self, element: Element) -> bool:
        handle = await self._eyes.handle(element)
        return bool(await call(self._eyes.frame_of(element), "isChecked", handle))

    async def type(self, element: Element, text: str) -> bool:
        """Replace a field's text. Returns whether it now holds just that."""
        frame = self._eyes.frame_of(element)
        entered = self._secrets.fill_in(text, address_of(frame))
        is_secret, entered = entered != text, as_entered(as_typed(entered), element.kind)
        if "readonly" in element.states:
            raise Declined(f"Nothing was typed: {element} is read-only. Try clicking it.")
        async with self._on(element) as handle:
            if is_secret:
                await call(frame, "mask", handle)
            by_keys = 0 < len(entered) <= _MOST_KEYS and entered.isprintable()
            if element.kind == "editor" and not is_secret:
                await handle.focus()
                await self._tabs.page.keyboard.press("ControlOrMeta+a")
                await self._tabs.page.keyboard.insert_text(entered)
                return True
            # `fill` is bound to the element, where keys go wherever the focus has moved.
            if by_keys and not is_secret and element.kind not in _SET_WHOLE:
                if not await call(frame, "focusAndSelect", handle):
                    await _point(handle.click)
                await self._tabs.page.keyboard.type(entered)
            else:
                async with _once_ready(element, handle):
                    await handle.fill(entered, timeout=_STARVED_MS)
        with contextlib.suppress(Error):
            held: str = await handle.evaluate("(field) => field.value ?? field.innerText")
            return held.split() == entered.split()
        return True

    async def press(self, key: str) -> None:
        try:
            await self._tabs.page.keyboard.press(key_named(key))
        except Error as error:
            if "Unknown key" not in str(error):
                raise
            examples = "Enter, Tab, Escape, ArrowDown or Control+a"
            raise Declined(
                f"{shorten(key, 40)!r} is not a key. Give one such as {examples}.",
                ErrorKind.BAD_ARGUMENTS,
            ) from None

    async def select(self, element: Element, options: Sequence[str]) -> None:
        indexes = option_indexes(element, options)
        async with self._on(element) as handle:
            if len(indexes) > 1 and not await handle.evaluate("(list) => list.multiple"):
                raise Declined(
                    f"Nothing was selected: {element} takes only one option.",
                    ErrorKind.BAD_ARGUMENTS,
                    argument="option",
                )
            async with _once_ready(element, handle, indexes):
                await handle.select_option(index=indexes, timeout=_STARVED_MS)

    async def upload(self, element: Element, file: Path) -> None:
        if element.role == "file":
            await (await self._eyes.handle(element)).set_input_files(file)
            return
        try:
            async with self._tabs.page.expect_file_chooser(timeout=_READY_MS) as asked:
                await self.click(element)
            await (await asked.value).set_files(file)
        except PlaywrightTimeout:
            raise Problem(
                f"{element} was clicked, but it asked for no file.", NO_REACTION
            ) from None

    async def drag(self, source: Element, destination: Element) -> None:
        mouse, onto = self._tabs.page.mouse, await self._eyes.handle(destination)
        await self.hover(source)
        start = await _middle(await self._eyes.handle(source))
        await mouse.down()
        try:
            await mouse.move(start[0] + 3, start[1] + 3)  # a drag begins only once the mouse moves
            await onto.evaluate("(element) => element.scrollIntoViewIfNeeded()")
            x, y = await _middle(onto)
            # A little past the middle, which is where a sortable list makes room.
            past = [min(max(end - begin, -3), 3) for begin, end in zip(start, (x, y), strict=True)]
            await mouse.move(x, y, steps=8)
            await mouse.move(x + past[0], y + past[1])
        finally:
            await mouse.up()

    async def scroll(self, direction: str, element: Element | None) -> bool:
        """Returns whether anything moved."""
        frame = self._eyes.frame_of(element) if element else self._tabs.page.main_frame
        handle = await self._eyes.handle(element) if element else None
        return bool(await call(frame, "scroll", [handle, direction]))

    @contextlib.asynccontextmanager
    async def _on(
        self, element: Element, through: str | None = None
    ) -> AsyncIterator[ElementHandle]:
        try:
            if element.hover:
                await self._reveal(element)
            yield await self._eyes.handle(element, through)
        except Error as error:
            if "not attached" in str(error) or "detached" in first_line(error):
                raise Moved from None
            if element.hover and isinstance(error, PlaywrightTimeout):
                raise Moved from None  # scrolling to it took the mouse off its row
            if covers := _COVER.findall(str(error)):
                words = " ".join(re.sub(r"<[^>]*>?", " ", covers[-1]).split())
                cover = f'"{shorten(words, 80)}"' if words.strip("…") else "something else"
                raise Declined(f"Nothing was done: {element} is covered by {cover}.") from None
            if isinstance(error, PlaywrightTimeout):
                raise Declined(f"Nothing was done: {element} is hidden or keeps moving.") from None
            raise

    async def _reveal(self, element: Element) -> None:
        """Move the mouse onto each thing around it that shows the next, as in a nested menu."""
        for _ in range(3):
            try:
                around = await self._eyes.handle(element, "hoverTarget")
            except Moved:
                return
            await _point(around.hover, force=True)


async def _point(gesture: Callable[..., Awaitable[None]], **options: Any) -> None:
    """Click or hover. It gives up early only on an element that was seen not to be ready."""
    for limit in (_READY_MS, _STARVED_MS):
        try:
            await gesture(timeout=limit, **options)
            return
        except PlaywrightTimeout as error:
            _, was_refused, last_try = str(error).rpartition("retrying")
            # A slow handler outlasts the time limit, and must not be clicked a second time.
            if "performing click action" in last_try:
                return
            if was_refused or limit == _STARVED_MS:
                raise


@contextlib.asynccontextmanager
async def _once_ready(
    element: Element, handle: ElementHandle, options: Sequence[int] = ()
) -> AsyncIterator[None]:
    """Wait before filling or selecting, whose own time limit can end after the value is set."""
    deadline = time.monotonic() + _READY_MS / 1000
    while not await handle.evaluate(_IS_READY, list(options)):
        if time.monotonic() > deadline:
            raise PlaywrightTimeout("it is not ready")
        await asyncio.sleep(0.05)
    try:
        yield
    except PlaywrightTimeout as error:
        if "retrying" in str(error):  # it was seen not to be ready after all
            raise
        raise Problem(
            f"The page did not answer in time: {element} may have been set.", ErrorKind.TIMEOUT
        ) from None


async def _middle(handle: ElementHandle) -> tuple[float, float]:
    box = await handle.bounding_box()
    if not box:
        raise Problem("The drag could not be finished: one of its elements is no longer visible.")
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
