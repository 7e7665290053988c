"""Reads YAML as JSON's types alone: `no` and `007` are text, and no tag builds an object."""

import json
import re
from typing import TypeAlias

import yaml

from planloop.util.values import Json, JsonObject, dump

MAX_DEPTH = 40
MAX_NODES = 2_000_000

#: The keys and indexes that lead to a value.
Place: TypeAlias = tuple[str | int, ...]

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?(e[+-][0-9]{1,3})?")


class YamlReader:
    """A format overrides the steps in which its rules differ.

    Args:
        text: One document.
        name: What a message calls it.
    """

    def __init__(self, text: str, name: str) -> None:
        self.text, self.name = text, name
        self._count = 0

    def read(self) -> Json:
        """Raises ValueError, naming the line."""
        node = _compose(self.text, self.name)
        return None if node is None else self.value(node, ())

    def value(self, node: yaml.Node, place: Place) -> Json:
        self._count += 1
        if len(place) > MAX_DEPTH or self._count > MAX_NODES:
            limits = f"{MAX_DEPTH} levels deep, or over {MAX_NODES:,} values with its aliases"
            return self.refuse(node, place, f"the file is over {limits}.")
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*place, n)) for n, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, place)
        return node.value if node.style else self.unquoted(node.value)

    def mapping(self, node: yaml.Node, place: Place) -> JsonObject:
        found: JsonObject = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self.refuse(key, place, "text that starts with { or [ must be in quotes.")
                continue
            if key.value in found:
                self.refuse(key, (*place, key.value), f"{key.value} is given twice.")
            found[key.value] = self.value(value, (*place, key.value))
        return found

    def unquoted(self, text: str) -> Json:
        """It is a number only if nothing is lost by that: `1.10` may be a version."""
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        is_number = _NUMBER.fullmatch(text) and dump(json.loads(text)) == text
        return json.loads(text) if is_number else text

    def refuse(self, node: yaml.Node, place: Place, problem: str) -> Json:
        """A format that lists every mistake returns from this, with a value to go on with."""
        raise ValueError(f"{self.name}, line {node.start_mark.line + 1}: {problem}")


def _compose(text: str, name: str) -> yaml.Node | None:
    try:
        node: yaml.Node | None = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = error.context_mark.line + 1 if error.context_mark else line
        within = f" ({error.context} from line {start})" if start != line else ""
        raise ValueError(f"{name}, line {line}: not YAML: {error.problem}{within}.") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise ValueError(f"{name}, line {line}: not YAML: it has a control character.") from None
    except (RecursionError, ValueError, OverflowError):
        raise ValueError(f"{name} is not YAML that can be read: check its nesting.") from None
    return node
