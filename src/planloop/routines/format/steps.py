"""A list of steps, as format 1 has and as a run's calls make, and the program that it comes to."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from planloop.agent.uses import Strict, Texts, listed
from planloop.routines.format.browser import TARGETS, action_of, quoting_values
from planloop.routines.format.helpers import PICK
from planloop.routines.format.program import variables_for
from planloop.routines.format.templates import literal, parts_of
from planloop.strategies.program.functions import identifier
from planloop.strategies.references import ITEM, is_reference, references_in
from planloop.util.values import Json, JsonObject


class Leaves(Strict):
    """What a step should leave behind."""

    #: The path of the browser's address, in which `*` stands for any one segment.
    page: str | None = None
    #: Text on the page.
    shows: Texts = Field(default_factory=list)
    #: Conditions on its value, written like a plan's `expect`.
    result: Annotated[list[JsonObject], BeforeValidator(listed)] = Field(default_factory=list)


class Entry(Strict):
    """A step. Its texts are templates."""

    id: str = ""
    tool: str
    for_each: Any = None
    args: JsonObject = Field(default_factory=dict)
    expect: JsonObject | None = None
    #: A browser step that makes a lasting change, and does not just move about or fill in a form.
    commits: bool = False
    #: Its inputs may match a whole part of a name.
    partial: bool = False
    leaves: Leaves = Field(default_factory=Leaves)


def called(function: str, /, *args: ast.expr, **keywords: ast.expr) -> ast.Call:
    named = [ast.keyword(identifier(name), value) for name, value in keywords.items()]
    return ast.Call(ast.Name(identifier(function)), [*args], named)


class Expressions:
    """Writes templates as Python.

    Args:
        variables: Each input's variable.
        plain: The inputs that an f-string writes as a template does.
        results: Each step's value in the saved run, where that is known.
    """

    def __init__(
        self, variables: Mapping[str, str], plain: Sequence[str], results: JsonObject | None = None
    ) -> None:
        self.variables, self._plain, self._results = variables, plain, results or {}

    def of(self, template: Json) -> ast.expr:
        if isinstance(template, list):
            return ast.List([self.of(item) for item in template])
        if isinstance(template, dict):
            return ast.Dict([*map(ast.Constant, template)], [*map(self.of, template.values())])
        if not isinstance(template, str):
            return ast.Constant(template)
        parts = list(parts_of(template))
        if len(parts) == 1 and parts[0][0] != "text":
            return self._value(*parts[0])
        pieces: list[str | ast.expr] = []
        for is_text, group in groupby(parts, key=lambda part: part[0] == "text"):
            if is_text:
                pieces.append("".join(text for _, text in group))
            else:
                pieces += [self._in_text(*part) for part in group]
        return joined(pieces)

    def marks(self, entry: Entry) -> dict[str, ast.expr]:
        leaves = entry.leaves
        marks: JsonObject = {"_leads_to": literal(leaves.page or ""), "_shows": leaves.shows}
        marks |= {"_gives": leaves.result, "_partial": entry.partial, "_commits": entry.commits}
        return {name: self.of(value) for name, value in marks.items() if value}

    def result(self, step: str) -> ast.expr:
        name = step.lower()
        while name in self.variables.values():
            name += "_"
        return ast.Name(name)

    def _in_text(self, kind: str, part: str) -> ast.expr:
        value = self._value(kind, part)
        return value if kind == "input" and part in self._plain else called("text_of", value)

    def _value(self, kind: str, part: str) -> ast.expr:
        if kind == "input":
            return ast.Name(self.variables[part])
        (step,) = references_in(part)
        whole, path = self.result(step), part.removeprefix(f"#{step}")
        node = whole
        at: Json = self._results.get(step)
        for key in re.findall(r"\[([^\[\]]+)\]|\.", path):
            is_index = isinstance(at, list) and key.lstrip("-").isdecimal()
            if not (is_index or (isinstance(at, dict) and key in at)):
                return called("part_of", whole, ast.Constant(path))
            node = ast.Subscript(node, ast.Constant(int(key) if is_index else key))
            at = at[int(key) if is_index else key]
        return node


def joined(pieces: Sequence[str | ast.expr]) -> ast.expr:
    """An f-string where every Python from 3.11 on reads it alike, and else a sum."""
    if all(isinstance(piece, str) for piece in pieces):
        return ast.Constant("".join(map(str, pieces)))
    if all(isinstance(piece, str | ast.Name) for piece in pieces):
        return ast.JoinedStr(
            [ast.Constant(p) if isinstance(p, str) else ast.FormattedValue(p, -1) for p in pieces]
        )
    terms = [
        ast.Constant(p) if isinstance(p, str) else p if _is_text(p) else called("text_of", p)
        for p in pieces
    ]
    total = terms[0]
    for term in terms[1:]:
        total = ast.BinOp(total, ast.Add(), term)
    return total


def _is_text(node: ast.expr) -> bool:
    function = getattr(getattr(node, "func", None), "id", None)
    return isinstance(node, ast.JoinedStr) or function == "text_of"


def plain_inputs(inputs: JsonObject, optional: Sequence[str] = ()) -> list[str]:
    """Python would write True and None where a tool wants true, or nothing."""
    return [
        name
        for name, example in inputs.items()
        if isinstance(example, str) or not (isinstance(example, bool) or name in optional)
    ]


def lines_for(
    steps: Sequence[Entry],
    inputs: JsonObject,
    optional: Sequence[str] = (),
    results: JsonObject | None = None,
    writes: Sequence[str] = (),
) -> Iterator[tuple[int, str]]:
    """Each line of the program, after the index of its step. `writes` are the tools known to be."""
    variables = variables_for(inputs, {identifier(step.tool) for step in steps})
    write = Expressions(variables, plain_inputs(inputs, optional), results)
    needed = set(references_in([step.model_dump() for step in steps]))
    for index, step in enumerate(steps):
        is_own = step.tool.rstrip("_") == PICK
        answers = step is steps[-1] and (is_own or step.for_each is not None)
        action = action_of(step.tool, situated=True)
        keywords = {name: write.of(_argument(action, name, v)) for name, v in step.args.items()}
        keywords |= write.marks(step)
        # With a condition, or as one item of many, finding nothing is an answer.
        may_find_nothing = step.expect or step.for_each is not None or is_own
        if not (may_find_nothing or step.tool in writes or (action and step.id not in needed)):
            keywords["_nonempty"] = ast.Constant(True)
        call: ast.expr = called(step.tool, **keywords)
        if step.expect:
            call = called("require", call, **{k: write.of(v) for k, v in step.expect.items()})
        name, code = ast.unparse(write.result(step.id)), ast.unparse(call)
        is_kept = step.id in needed or answers
        if step.for_each is None:
            lines = [f"{name} = {code}" if is_kept else code]
        else:
            over = write.of(step.for_each)
            over = over if isinstance(over, ast.List) else called("items_of", over)
            over = called("require", over, empty=ast.Constant(False)) if step.expect else over
            lines = [f"{name} = []"] * is_kept
            lines += [f"for {ast.unparse(write.result(ITEM))} in {ast.unparse(over)}:"]
            lines += [f"    {name}.append({code})" if is_kept else f"    {code}"]
        lines += [f"finish({name})"] * answers
        yield from ((index, line) for text in lines for line in text.split("\n"))


def _argument(action: str | None, name: str, template: Json) -> Json:
    """A target that is nothing but a result would be taken for words."""
    is_target = action and name in TARGETS and is_reference(template)
    return quoting_values(template) if is_target else template
