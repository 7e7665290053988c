"""Goes through a run's calls, and writes a step for each that worked."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from planloop.core.results import ToolResult
from planloop.routines.compile import postconditions, targets
from planloop.routines.compile.draft import Call, Draft, Seen
from planloop.routines.compile.links import chooses_by_input, template_for
from planloop.routines.format import browser
from planloop.routines.format.browser import TARGETS, quoting_values
from planloop.routines.format.steps import Entry
from planloop.routines.format.templates import each_string, inputs_in, literal, varies
from planloop.strategies.references import (
    ITEM,
    references_in,
    split_at_references,
)
from planloop.toolsets.browser.observation import without_references
from planloop.util.values import Json, JsonObject, as_text, shorten, show_call


class StepWriter:
    def __init__(self, draft: Draft, opening: ToolResult, read: str) -> None:
        url = opening.facts.get("url", "")
        self._draft, self._origin, self._read = draft, targets.site_of(url), read
        self.trail = postconditions.Trail(draft, url)
        self.secrets: list[str] = []
        self.sees_sign_in = False
        #: The step of each call that has one, by the call's path.
        self.entries: dict[str, Entry] = {}
        self._offered = browser.secrets_offered(opening)
        #: The browser's latest result.
        self._page = ToolResult()
        #: For each step of the run's plans, its id here.
        self._ids: dict[str, str] = {}
        #: The steps that are kept only if another needs them.
        self._optional: set[str] = set()
        self._written: list[str] = []
        self._passwords: dict[str, str] = {}
        self._last_write: tuple[Entry, Call, str] | None = None
        self._see(opening)

    def take(self, calls: list[Call]) -> None:
        """The calls of one step of a plan, or else one call."""
        planned = calls[0].planned or {}
        if not ("for_each" in planned and self._take_together(calls, planned)):
            for call in calls:
                self._take_one(call)
        if calls[0].by_model or not all(call.worked for call in calls):
            self._ids.pop(planned.get("id", ""), None)

    def without_passwords(self, program: str) -> str:
        for typed, name in self._passwords.items():
            for spelling in (typed, repr(typed)[1:-1]):
                program = program.replace(spelling, f"{{{{{name}}}}}")
        return program

    def mark_last_write(self) -> None:
        if self._last_write:
            entry, call, here = self._last_write
            entry.commits = True
            shown = postconditions.shown_by(self._draft, call)
            entry.leaves.shows = [] if entry.leaves.page else shown
            entry.leaves.page = here if _is_on_the_web(call) else None

    def finish(self) -> tuple[list[Entry], JsonObject]:
        """The steps that are needed, and the value that each had."""
        draft = self._draft
        self.mark_last_write()
        kept: list[Entry] = []
        needed: set[str] = set()
        for entry in reversed(draft.entries):
            is_optional = entry.id in self._optional or entry.tool == draft.pick
            gives_answer = not kept and bool(entry.args) and entry.tool != draft.pick
            if entry.id in needed or not is_optional or gives_answer:
                kept.insert(0, entry)
                needed.update(references_in(entry.model_dump()))
        if not kept:
            raise ValueError("The run made no tool call that worked, so there is nothing to save.")
        ids = {entry.id: f"E{number}" for number, entry in enumerate(kept, 1)}
        renamed = (each_string(e.model_dump(), lambda text: _renamed(text, ids)) for e in kept)
        steps = [Entry.model_validate(one | {"id": ids[one["id"]]}) for one in renamed]
        return steps, {new: draft.results[old] for old, new in ids.items()}

    def keep(self, call: Call, spelled_out: Collection[str], shown: list[Seen]) -> Entry:
        """A step for a call of a program. Only the arguments that it spelled out are templates.

        Args:
            shown: What the model had been shown when it wrote the program.
        """
        draft, seen = self._draft, self._draft.seen
        draft.seen = shown
        own = {name: value for name, value in call.args.items() if name in spelled_out}
        args = self._args(replace(call, args=own)) if own else {}
        if "text" not in own:
            self._with_secrets(call, {})
        draft.seen = seen
        entry = Entry(tool=call.tool, args=dict.fromkeys(call.args, f"#{ITEM}") | args)
        if call.worked:
            self._add(entry, call, call.result.value)
            entry.leaves.result = []  # the program has its own checks
        if call.action:
            self._see(call.result)
        return entry

    def _take_one(self, call: Call) -> None:
        draft, result, planned = self._draft, call.result, call.planned or {}
        expect = self._from_plan(planned.get("expect"))
        holds = expect is not None and postconditions.held(draft, expect, result.value)
        if "expect" in planned and call.worked and not (holds and not call.by_model):
            cause = "was put to the model" if call.by_model else "did not hold"
            draft.notes.append(f"The plan's condition on {call.tool} {cause}, and is left out.")
        if not (
            call.by_model or call.worked or call.action == "navigate" or result.effect == "none"
        ):
            draft.notes.append(
                f"A call of {call.tool} failed and is left out, but may have taken effect."
            )
        if not call.by_model and (result.outcome == "ok" or (holds and call.worked)):
            entry = Entry(tool=call.tool, args=self._args(call), expect=expect if holds else None)
            self._add(entry, call, result.value)
        if call.action:
            self._see(result)

    def _take_together(self, calls: list[Call], planned: JsonObject) -> bool:
        """Keep a `for_each` as it was planned. False if its list was the model's own."""
        draft = self._draft
        over, args = self._from_plan(planned["for_each"]), self._from_plan(planned["args"])
        if over is None or args is None or any(c.by_model or not c.worked for c in calls):
            draft.notes.append(
                f"The list that {calls[0].tool} was called for came from the model, so each of its "
                "calls is a step of its own, and another run makes as many."
            )
            return False
        if calls[0].action:
            args |= {name: quoting_values(args[name]) for name in TARGETS if name in args}
        expect = self._from_plan(planned.get("expect"))
        entry = Entry(tool=calls[0].tool, for_each=over, args=args, expect=expect)
        self._add(entry, calls[-1], [call.result.value for call in calls])
        if calls[-1].action:
            self._see(calls[-1].result)
        return True

    def _add(self, entry: Entry, call: Call, value: Json) -> None:
        draft = self._draft
        draft.add(entry, value)
        self.entries[call.path] = entry
        if call.planned:
            self._ids[call.planned["id"]] = entry.id
        if call.asks_model:
            draft.notes.append(
                f"{call.tool} asks the model itself, so it runs only if it is given one."
            )
        if call.action == "read" and not entry.expect:
            self._optional.add(entry.id)
        if call.action and not call.read_only:
            if _is_on_the_web(call):
                entry.leaves.page = self.trail.leads_to(entry, call.result.facts["url"])
            entry.commits = bool(call.result.facts.get("sent") or call.args.get("accept"))
            entry.partial = targets.is_partial(draft, call)
            if call.action not in ("navigate", "back", "scroll", "wait", "hover", "download"):
                self._last_write = entry, call, self.trail.here
        elif not call.action and entry.for_each is None:
            entry.leaves.result = postconditions.conditions_on(draft, call, entry, self._written)
        if not call.read_only:
            self._written += [n for n in inputs_in(entry.args) if n not in self._written]
        if (call.read_only or call.action in (None, "download")) and not call.result.facts.get(
            "skipped"
        ):
            draft.seen.append(Seen(value=value, entry=entry, is_page=call.action == "read"))

    def _see(self, result: ToolResult) -> None:
        """Put a step here that reads the page, in case a later one copies from it."""
        if not ("snapshot" in result.facts and (lines := browser.page_in(result))):
            return
        self._page, whole = result, without_references("\n".join(lines))
        self.sees_sign_in |= browser.offers_sign_in(result) or browser.demands_sign_in(result)
        entry = self._draft.add(Entry(tool=self._read), whole)
        self._optional.add(entry.id)
        self._draft.seen.append(Seen(value=whole, entry=entry, is_page=True))

    def _args(self, call: Call) -> JsonObject:
        draft = self._draft
        if call.action:
            args = targets.browser_args(draft, call, self._page, self._origin)
        else:
            args = {name: self._plain(call, name) for name in call.args}
        for name, written in (call.planned or {}).get("args", {}).items():
            if references_in(written) and name in args and name not in TARGETS:
                args[name] = self._as_planned(call, name, written, args[name])
        return self._with_secrets(call, args)

    def _plain(self, call: Call, name: str) -> Json:
        value, schema = call.args[name], call.parameters.get(name)
        is_choice = isinstance(schema, dict) and "enum" in schema
        if is_choice and not self._draft.input_for(value):
            return each_string(value, literal)
        return template_for(self._draft, name, value)

    def _as_planned(self, call: Call, name: str, written: Json, inferred: Json) -> Json:
        """The plan's own reference, unless it takes by position what an input can choose."""
        draft, value = self._draft, call.args[name]
        own = self._from_plan(written)
        if own is not None and draft.gives(own, value):
            by_position = re.search(r"\[-?\d+\]", as_text(written))
            return inferred if by_position and chooses_by_input(draft, inferred) else own
        if not (varies(inferred) or call.read_only or draft.is_in_task(value)):
            raise ValueError(
                f"In {shorten(show_call(call.tool, call.args), 200)}, the model worked {name} out "
                "from an earlier result, and a routine cannot. Make that value an input."
            )
        return inferred

    def _from_plan(self, written: Json) -> Json:
        """A part of a plan in the routine's terms; None if it refers to a step that is not kept."""
        if written is None or set(references_in(written)) - {*self._ids, ITEM}:
            return None

        def template(text: str) -> str:
            pieces = enumerate(split_at_references(_renamed(text, self._ids)))
            return "".join(piece if n % 2 else self._draft.templated(piece) for n, piece in pieces)

        return self._with_numbers(each_string(written, template))

    def _with_numbers(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {key: self._with_numbers(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._with_numbers(item) for item in value]
        is_input = type(value) in (int, float) and self._draft.input_for(value)
        return template_for(self._draft, "", value) if is_input else value

    def _with_secrets(self, call: Call, args: JsonObject) -> JsonObject:
        """A password that the task spelled out must not reach a file that is to be committed."""
        typed = as_text(call.args.get("text", "")) if call.action == "type_text" else ""
        named = [name for name in browser.secrets_in(typed) if name in self._offered]
        if named or not typed or not targets.types_password(call, self._page):
            self.secrets += named
            return args
        name = self._passwords.setdefault(typed, f"password{len(self._passwords) or ''}")
        self.secrets.append(name)
        self._draft.task = self._draft.task.replace(typed, f"{{{{{name}}}}}")
        self._draft.notes.append(f"A password was typed. It is left out: give the secret {name}.")
        return args | {"text": f"{{{{{name}}}}}"}


def _is_on_the_web(call: Call) -> bool:
    """A file's path would hold on this machine only."""
    return str(call.result.facts.get("url")).startswith("http")


def _renamed(text: str, ids: Mapping[str, str]) -> str:
    def renamed(reference: str) -> str:
        return re.sub(r"(?<=^#)E\d+", lambda old: ids.get(old[0], old[0]), reference)

    return "".join(
        renamed(one) if n % 2 else one for n, one in enumerate(split_at_references(text))
    )
