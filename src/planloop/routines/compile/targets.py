"""A browser call's arguments, in words that hold for another record on another day."""

import re
from urllib.parse import quote, quote_plus, urlsplit

from planloop.core.results import ToolResult
from planloop.routines.compile.draft import Call, Draft, holds
from planloop.routines.compile.links import (
    beside_an_input,
    copied_into,
    reference_to,
    template_for,
)
from planloop.routines.format import browser
from planloop.routines.format.browser import TARGETS, each_quotation, in_quotes, quoting_values
from planloop.routines.format.templates import each_string, inputs_in, literal, templated, varies
from planloop.toolsets.browser.grounding.exact import EXACT_QUOTE, as_compared
from planloop.toolsets.browser.grounding.quotes import match_quote
from planloop.toolsets.browser.references import reference_in
from planloop.util.values import Json, JsonObject, as_text

_ELEMENT = re.compile(r'(?P<role>\w+) (?:"(?P<name>.*?)"|\(no name\))(?: in "(?P<row>.*)")?')
_FILLS_IN = ("type_text", "select", "upload")


def browser_args(draft: Draft, call: Call, page: ToolResult, origin: str) -> JsonObject:
    """`page` is the result before the call, and `origin` the starting site."""
    args = {}
    for name, value in call.args.items():
        if name in TARGETS and isinstance(value, str):
            args[name] = quoting_values(_target(draft, call, name, page))
        elif name == "url":
            args[name] = _address(draft, as_text(value), origin)
        elif name == "option":
            args[name] = each_string(value, lambda option: _named(draft, option))
        elif name == "file" or (name == "text" and call.action != "wait"):
            args[name] = template_for(draft, name, as_text(value), browser=True)
        else:
            args[name] = each_string(value, draft.templated) if name != "key" else literal(value)
    return args


def is_partial(draft: Draft, call: Call) -> bool:
    """Whether an input chose an option that has more words, as "large" may "large (8 GB)"."""
    option = call.args.get("option")
    if not (isinstance(option, str) and draft.input_for(option)):
        return False
    shown = re.findall(r'\] = "(.*?)"', "\n".join(browser.added_in(call.result)))
    exact = any(as_compared(one) == as_compared(option) for one in shown)
    return not exact and any(match_quote(option, one) for one in shown)


def types_password(call: Call, page: ToolResult) -> bool:
    element = _ELEMENT.fullmatch(call.result.facts.get("element") or "")
    name = (element["name"] if element else None) or ""
    field = rf'textbox "{re.escape(name)}"(?: \[e\d+\])?(?: = "[^"]*")? \(password'
    is_hidden = any(re.search(field, line) for line in browser.page_in(page)) or re.search(
        r"(?i)pass(word|phrase)$", name.strip(" :*")
    )
    return call.action == "type_text" and bool(is_hidden)


def _lasting_words(call: Call, name: str, page: ToolResult) -> str:
    """Words that find a call's element with no reference and no model."""
    given = as_text(call.picked.get(name, call.args[name]))
    facts = call.result.facts if name != "destination" else {}
    if not (reference := reference_in(given)):
        return EXACT_QUOTE.sub(lambda found: in_quotes(found[1]), given)
    lasting = facts["target"] if "target" in facts else browser.named_by(reference, page)
    if not lasting:
        raise ValueError(
            f"{call.tool}({call.args[name]!r}) acted on an element that no words tell apart from "
            "the rest. Run the task again, and have the model name it by its text."
        )
    return as_text(lasting)


def _target(draft: Draft, call: Call, name: str, page: ToolResult) -> str:
    words = _lasting_words(call, name, page)
    facts = call.result.facts if name != "destination" else {}
    element = _ELEMENT.fullmatch(facts.get("element") or "")
    if element and (by_input := _by_input(draft, call, element, words, page)):
        return by_input
    return each_quotation(
        words,
        lambda quotation: in_quotes(_quotation(draft, quotation, element)),
        lambda rest: templated(
            rest, copied_into(draft, rest, pages=False) | draft.stand_ins, any_case=True
        ),
    )


def _by_input(
    draft: Draft, call: Call, element: re.Match[str], words: str, page: ToolResult
) -> str | None:
    """Words for an element that was an input's, where the run's own do not hold it to that."""
    role, name, row = element["role"], element["name"] or "", element["row"] or ""
    if "…" in (name[-1:], row[-1:]) or role == "text":
        return None
    said = inputs_in(draft.templated(words))
    head = browser.words_for(role, draft.templated(name)) if name else f"the {role}"
    if call.action not in _FILLS_IN and inputs_in(head):
        # Its own words may match a part of the name, or name a row that is the first record's.
        is_exact = draft.input_for(name) and not (row and holds(words, row))
        return None if said and (is_exact or draft.input_for(row)) else head
    if not row or (said and draft.input_for(row)):
        return None
    if inputs_in(own := draft.templated(row)):
        if not holds(words, row) and call.action in _FILLS_IN and not said:
            return None
        return f"{head} for {in_quotes(own)}" if name else None
    lines = [line for line in browser.page_in(page) if row in line and name in line]
    cells = (cell.strip() for cell in re.split(r'[|"]', "".join(lines[:1])))
    given = next((cell for cell in cells if draft.input_for(cell)), None)
    if given and not said and len(lines) == 1 and not draft.is_in_task(row):
        return f"{head} for {in_quotes(draft.templated(given))}"
    return None


def _quotation(draft: Draft, text: str, element: re.Match[str] | None) -> str:
    template = _named(draft, text)
    if varies(template) or draft.is_in_task(text):
        return template
    is_record = any(map(str.isdigit, text)) or bool(element and text == element["row"])
    return (beside_an_input(draft, text) if is_record else None) or template


def _named(draft: Draft, text: str) -> str:
    """A page's own labels are on the page, of course: only other results are copied from."""
    if inputs_in(template := draft.templated(text)):
        return template
    found = reference_to(draft, "", text, pages=False)
    return found or templated(text, copied_into(draft, text, pages=False))


def _address(draft: Draft, url: str, origin: str) -> Json:
    if draft.input_for(url):
        return draft.templated(url)
    if reference := reference_to(draft, "url", url, pages=False):
        return reference
    if origin and site_of(url) == origin:  # so that it also runs where the site has moved to
        url = url.removeprefix(origin) or "/"
    host = site_of(url)
    stand_ins = copied_into(draft, url.removeprefix(host)) | draft.stand_ins
    forms = {form(value): name for value, name in stand_ins.items() for form in (quote, quote_plus)}
    return draft.templated(host) + templated(
        url.removeprefix(host), forms | stand_ins, any_case=True
    )


def site_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}" if parts.netloc else ""
