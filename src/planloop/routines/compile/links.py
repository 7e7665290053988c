"""Finds the values that a run copied from an earlier result, and writes references for them."""

import re
from collections.abc import Iterator

from planloop.routines.compile.draft import Draft, Seen, holds, leaves_of
from planloop.routines.format.helpers import picked
from planloop.routines.format.steps import Entry
from planloop.routines.format.templates import Values, inputs_in, literal, slot, templated
from planloop.strategies.references import MissingPart, structured
from planloop.util.values import Json, JsonObject, as_text

_CODE = re.compile(r"[\w.+-]+@[\w.-]*\w|(?=[\w.-]*\d)[^\W_]+(?:[-_.][^\W_]+)*")
_PLAIN_KEY = re.compile(r"""[^\[\]\n"'#$\s]([^\[\]\n#$]{0,150}[^\[\]\n"'#$\s])?""")
_ID = re.compile(r"(^|_)(id|ids|key|uuid|number|no|ref)$|[a-z]Id$")
_MOST_LINES = 20


def template_for(draft: Draft, name: str, value: Json, *, browser: bool = False) -> Json:
    """An argument, with inputs and references in place of the values that they gave."""
    if value is None:
        return None
    if given := draft.input_for(value):
        if not isinstance(value, str):
            draft.typed[given] = value
        return slot(given)
    if reference := reference_to(draft, name, value):
        return reference
    if isinstance(value, list):
        return [template_for(draft, name, item, browser=browser) for item in value]
    if isinstance(value, dict):
        return {key: template_for(draft, key, item, browser=browser) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    return templated(value, copied_into(draft, value) | draft.stand_ins, any_case=browser)


def reference_to(draft: Draft, name: str, value: Json, *, pages: bool = True) -> str | None:
    """A reference that gives the whole value, if it seems to have been copied."""
    if isinstance(value, list | dict):
        return _to_collection(draft, value) if value else None
    text = as_text(value)
    if isinstance(value, bool) or not text.strip():
        return None
    is_slight = len(text) < (2 if text.isdigit() else 3)
    # What the task itself says is the user's choice, though an id may be its "2" by chance.
    if draft.is_in_task(value) and not (_ID.search(name) and len(text) < 3):
        return None
    matches = [
        (_kinship(name, path), number, seen, path)
        for number, seen in enumerate(draft.seen)
        for path, leaf in (() if seen.is_page else leaves_of(seen.value))
        if as_text(leaf) == text or (type(leaf) in (int, float) and leaf == value)
    ]
    if matches := [match for match in matches if match[0] or not is_slight]:
        *_, seen, path = max(matches, key=lambda match: match[:2])
        return _by_path(draft, seen, path)
    if is_slight and not _ID.search(name):
        return None
    return _from_text(draft, text, pages=pages)


def copied_into(draft: Draft, text: str, *, pages: bool = True) -> dict[str, str]:
    """References for the values that stand inside a longer text."""
    fields = (
        as_text(leaf)
        for seen in draft.seen
        if not seen.is_page
        for _, leaf in leaves_of(seen.value)
        if isinstance(leaf, str) and 2 < len(leaf) < len(text) and not leaf.islower()
    )
    codes = (code for code in _CODE.findall(text) if len(code) > 1 or f"/{code}" in text)
    stand_ins: dict[str, str] = {}
    for value in sorted({*(f for f in fields if f in text), *codes}, key=lambda v: (-len(v), v)):
        rest = templated(text, dict.fromkeys([*stand_ins, *draft.stand_ins], " "), any_case=True)
        name = "id" if f"/{value}" in text else ""
        if holds(rest, value) and (found := reference_to(draft, name, value, pages=pages)):
            stand_ins[value] = found
    return stand_ins


def _kinship(name: str, path: tuple[Json, ...]) -> int:
    """How well a field's name suits the argument that its value went to."""
    keys = [key for key in path if isinstance(key, str)]
    wanted, own = name.casefold(), keys[-1].casefold() if keys else ""
    if not own:
        return int(not path or bool(_ID.search(name)))
    if not wanted:
        return 0
    return 3 if own == wanted else 2 if own in wanted or wanted in own else int(own == "id")


def _to_collection(draft: Draft, value: Json) -> str | None:
    def places(whole: Json, path: tuple[Json, ...]) -> Iterator[tuple[Json, ...]]:
        whole = structured(whole)
        if whole == value:
            yield path
        elif isinstance(whole, list | dict):
            for key, item in whole.items() if isinstance(whole, dict) else enumerate(whole):
                yield from places(item, (*path, key))

    if all(draft.is_in_task(leaf) for _, leaf in leaves_of(value)):
        return None
    found = ((seen, path) for seen in reversed(draft.seen) for path in places(seen.value, ()))
    return next((_by_path(draft, seen, path) for seen, path in found), None)


def _by_path(draft: Draft, seen: Seen, path: tuple[Json, ...]) -> str:
    """An item is chosen by what it holds: in another run it will stand elsewhere in its list."""
    reference, at = f"#{seen.entry.id}", seen.value
    for key in path:
        whole, at = structured(at), structured(at)[key]
        if isinstance(key, int):
            choice = _choice(draft, whole, key)
        elif draft.input_for(key) or not _PLAIN_KEY.fullmatch(key):
            choice = {"key": draft.templated(key)}
        else:
            choice = None
        reference = _pick(draft, reference, choice, at) if choice else f"{reference}[{key}]"
    return reference


def _choice(draft: Draft, items: list[Json], index: int) -> JsonObject | None:
    item = items[index]
    fields = item if isinstance(item, dict) else {}
    by_input = {k: slot(name) for k, v in fields.items() if (name := draft.input_for(v))}
    by_task = {
        k: literal(v) for k, v in fields.items() if isinstance(v, str) and draft.is_in_task(v)
    }
    singles = ({key: value} for key, value in by_input.items())
    for where in (*singles, by_input, by_input | by_task):
        if (where or len(items) == 1) and _picks(draft, items, {"where": where}, item):
            return {"where": where} if fields else None
    note = (
        f"The run chose item {index} of a list of {len(items)}, for a reason that the trace does "
        "not show. The routine takes whichever item stands there."
    )
    draft.notes += [note] * (note not in draft.notes)
    return None


def _from_text(draft: Draft, value: str, *, pages: bool) -> str | None:
    for seen in reversed(draft.seen):
        texts = [(p, leaf) for p, leaf in leaves_of(seen.value) if isinstance(leaf, str)]
        for path, text in texts if pages or not seen.is_page else ():
            lines = [line.strip() for line in text.splitlines() if value in line]
            lines = [line for line in lines if holds(line, value)][:_MOST_LINES]
            choices = (choice for line in lines for choice in _anchors(draft, line, value))
            if choice := next((c for c in choices if _picks(draft, text, c, value)), None):
                return _pick(draft, _by_path(draft, seen, path), choice, value)
    return None


def beside_an_input(draft: Draft, value: str) -> str | None:
    """A reference to a value that the latest page shows on one line with an input."""
    page = next((seen for seen in reversed(draft.seen) if seen.is_page), None)
    lines = [line.strip() for line in page.value.splitlines() if value in line] if page else []
    for choice in (one for line in lines for one in _anchors(draft, line, value)):
        if page and "line" in choice and _picks(draft, page.value, choice, value):
            return _pick(draft, f"#{page.entry.id}", choice, value)
    return None


def _anchors(draft: Draft, line: str, value: str) -> Iterator[JsonObject]:
    """Ways to find a value again by the words around it, those tied to an input first."""
    found = re.search(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", line)
    if not found:
        return
    head, tail = line[: found.start()], line[found.end() :]
    steady = re.split(r"\d", templated(head, dict.fromkeys(draft.stand_ins, "0"), any_case=True))
    words = re.findall(r"\S+\s*", head[len(head) - len(steady[-1]) :])
    afters = ["".join(words[-count:]).strip() for count in (2, 1, 3, 5)]
    afters += [draft.templated("".join(re.findall(r"\S+\s*", head)[-3:]).strip())]
    befores = [tail[:1], *re.findall(r"^\s+[^\s\d]+", tail)]
    if " " in value or not any(map(str.isdigit, value)):  # another may have more words
        befores.reverse()
    named = [slot(name) for name, own in draft.inputs.items() if holds(f"{head} {tail}", own)]
    for key in (*named, None):
        for number, after in enumerate(afters):
            for before in befores:
                choice = {"line": key, "after": after if number == 4 else literal(after)}
                choice["before"] = draft.templated(before)
                if choice := {name: text for name, text in choice.items() if text}:
                    yield choice


def _picks(draft: Draft, source: Json, choice: JsonObject, value: Json) -> bool:
    try:
        return bool(picked(source, **Values(draft.inputs, {}).fill(choice)) == value)
    except MissingPart:
        return False


def _pick(draft: Draft, source: str, choice: JsonObject, value: Json) -> str:
    args = {"source": source, **choice}
    same = (entry for entry in draft.entries if entry.tool == draft.pick and entry.args == args)
    entry = next(same, None) or draft.add(Entry(tool=draft.pick, args=args), value)
    return f"#{entry.id}"


def chooses_by_input(draft: Draft, template: Json) -> bool:
    """Whether a reference goes through a pick that names an input."""
    picks = (entry for entry in draft.entries if entry.tool == draft.pick and inputs_in(entry.args))
    return any(re.search(rf"#{entry.id}\b", as_text(template)) for entry in picks)
