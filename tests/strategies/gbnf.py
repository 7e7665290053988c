"""Whether a llama.cpp grammar accepts a text. The real-model tests give grammars to llama.cpp."""

import functools
import json
import re

_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\[(?:\\.|[^\]\\])*\]|\{[\d,]+\}|[a-z]+\d*|\S')
_REPEATS = {"?": "{0,1}", "*": "{0,9999}", "+": "{1,9999}"}


def accepts(grammar, text):
    """Each piece of a rule becomes a function from a position to those at which it can end."""
    rules = dict(line.split(" ::= ", 1) for line in grammar.strip().splitlines())

    @functools.cache
    def rule(name):
        return functools.cache(choice([*_TOKEN.findall(rules[name]), ")"]))

    def choice(tokens):
        options = [[]]
        while (token := tokens.pop(0)) != ")":
            if token == "|":
                options.append([])
            elif token in _REPEATS or token[0] == "{":
                bounds = map(int, _REPEATS.get(token, token)[1:-1].split(","))
                options[-1].append(repeat(options[-1].pop(), *bounds))
            else:
                options[-1].append(choice(tokens) if token == "(" else piece(token))
        return lambda at: {end for row in options for end in functools.reduce(after, row, {at})}

    def piece(token):
        if token[0].isalpha():
            return lambda at: rule(token)(at)
        pattern = re.compile(re.escape(json.loads(token)) if token[0] == '"' else token)
        return lambda at: {found.end()} if (found := pattern.match(text, at)) else set()

    return len(text) in rule("root")(0)


def after(starts, piece):
    return {end for start in starts for end in piece(start)}


def repeat(piece, least, most):
    def ends(at):
        found, starts, count = set(), {at}, 0
        while starts and count <= most:
            found |= starts if count >= least else set()
            starts, count = after(starts, piece), count + 1
        return found

    return ends
