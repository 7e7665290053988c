"""A llama.cpp grammar (GBNF) of short programs that call only the functions that exist.

It leaves out `def` and `import`, with which a small model makes up the tools that it was given.
"""

from collections.abc import Iterator, Mapping

from planloop.core.tools import Tool
from planloop.strategies.program.functions import identifier
from planloop.strategies.small.gbnf import either, literal
from planloop.strategies.small.shapes import gives_prose
from planloop.util.values import Json, JsonObject, dump

_DEPTH = 2
# Where any word can be a variable, a model that is denied `def ` or `finish(` goes on with
# `def_total` or `finish = `, and is lost. `e1` and `item` are the names in a user's examples.
_BASICS = r"""
name ::= "the_" [a-z0-9_]{1,24} | "e" [1-9] [0-9]? | "item"
found ::= "# The output says: " [^\n`]{1,200} "\n# Still to find: "
complete ::= found "nothing.\n"
incomplete ::= found ([^n\n`] | "n" [^o\n`] | "no" [^nt\n`]) [^\n`]{1,100} "\n"
prose ::= [^`\n] [^`]*
string ::= "f"? ("\"" ([^"\\\n] | "\\" [^\n])* "\"" | "'" ([^'\\\n] | "\\" [^\n])* "'")
number ::= "-"? [0-9]{1,16} ("." [0-9]{1,8})?
items ::= (expr (" for " name " in " expr (" if " expr)? | (", " expr)*))?
pair ::= string ": " expr
helper ::= "len" | "sum" | "min" | "max" | "abs" | "round" | "sorted" | "str" | "int" | "float"
constant ::= string | number | "True" | "False" | "None"
atom ::= value | constant | helper? "(" items ")" | "[" items "]" | "{" (pair (", " pair)*)? "}"
term ::= "not "? atom ("[" expr "]" | "." name "(" items ")")*
operator ::= [-+*/%<>] | "//" | "**" | [<>=!] "=" | "and" | "or" | "not "? "in" | "is"
expr ::= term (" " operator " " term)*
"""


def program_grammar(
    tools: Mapping[str, Tool],
    finish: str,
    output: JsonObject | None,
    *,
    has_looked: bool,
    with_notes: bool = False,
) -> str:
    """`tools` are by their names in a program, and `output` is the schema of a typed answer.

    Args:
        with_notes: After a look it says what it has found, as the examples that it is shown do.
    """
    # Prose can only be printed, which ends the program: what follows depends on reading it.
    looks = [_call(name, tool) for name, tool in tools.items() if gives_prose(tool)]
    values = [_call(name, tool) for name, tool in tools.items() if not gives_prose(tool)]
    endings = ['"print(" expr ")\\n"', "finish"] if values else []
    if looks:
        look = either(looks)
        endings += [
            f'("print(" {look} ")\\n"){{1,2}}',
            f'name " = " {look} "\\nprint(" name ")\\n"',
        ]
    ending = either(endings)
    body = f"step0{{1,24}} {ending}? | {ending}" if values else ending
    if has_looked and with_notes:
        # Unless it first says what is still to find, it answers with the first fact that it saw.
        body = f"complete ({body} | finish) | incomplete ({body})"
    elif has_looked:
        body = f"{body} | finish"
    program = f'"```python\\n" ({body}) "```"'
    rules = [
        f"root ::= {program}{' | prose' if has_looked and not output else ''}",
        _finish(finish, output),
        f"value ::= {either(['name', *values])}",
    ]
    if values:
        simple = ['name (" = " | " += ") expr', 'name ".append(" expr ")"', *values]
        rules += [f'simple ::= {either(simple)} "\\n"', *_statements()]
    return "\n".join(rules) + _BASICS


def answer_grammar(finish: str, output: JsonObject | None) -> str:
    """A program that calls no tool, and gives the answer."""
    rules = ['root ::= "```python\\n" complete? finish "```"', _finish(finish, output)]
    return "\n".join([*rules, "value ::= name"]) + _BASICS


def _finish(name: str, output: JsonObject | None) -> str:
    return f'finish ::= {literal(f"{name}(")} {_value(output)} ")\\n"'


def _statements() -> Iterator[str]:
    """Any block can print, pass or finish. Denied those, a model fills it with a stray call."""
    for depth in range(_DEPTH + 1):
        here, inside = (literal("    " * n) for n in (depth, depth + 1))
        options = ["simple"]
        if depth:
            options.append('("print(" expr ")" | "pass" | "break" | "continue") "\\n"')
        if depth < _DEPTH:
            end = f"{inside} finish"
            block = f"(({inside} step{depth + 1}){{1,6}} ({end})? | {end})"
            options += [
                f'"if " expr ":\\n" {block} ({here} "elif " expr ":\\n" {block})* '
                f'({here} "else:\\n" {block})?',
                f'"for " name " in " expr ":\\n" {block}',
            ]
        yield f"step{depth} ::= {either(options)}"


def _call(name: str, tool: Tool) -> str:
    """Required arguments come by position or by name, and the others by name."""
    required, optional, in_place = [], [], True
    for key, schema in tool.parameters.get("properties", {}).items():
        keyword = literal(f"{identifier(key)}=")
        if key in tool.parameters.get("required", ()):
            required.append(f"{keyword}{'?' if in_place else ''} {_value(schema)}")
        else:
            optional.append(f"{keyword} {_value(schema)}")
            in_place = False
    given = ' ", " '.join(required)
    if optional:
        one = either(optional)
        more = f'(", " {one}){{0,{len(optional)}}}'
        given = f"{given} {more}" if given else f"({one} {more})?"
    return f'{literal(f"{name}(")} {given} ")"'


def _value(schema: Json) -> str:
    if not isinstance(schema, dict):
        return "expr"
    if choices := schema.get("enum"):
        written = {repr(choice) for choice in choices} | {
            dump(choice) for choice in choices if isinstance(choice, str)
        }
        return either([*map(literal, sorted(written)), 'value ("[" expr "]")*'])
    if fields := schema.get("required") and schema.get("properties"):
        pairs = {key: f"{literal(dump(key) + ': ')} {_value(one)}" for key, one in fields.items()}
        needed = ' ", " '.join(pairs.pop(key) for key in fields if key in schema["required"])
        others = " ".join(f'(", " {pair})?' for pair in pairs.values())
        return either([f'"{{" {needed} {others} "}}"', 'value ("[" expr "]")*'])
    return "expr"
