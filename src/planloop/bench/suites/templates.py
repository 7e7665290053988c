"""Puts a task's values in place of `{name}`, in one pass, each as plain text."""

import re
from urllib.parse import quote

from planloop.util.records import heading_key
from planloop.util.values import Json, JsonObject, as_text, is_blank

#: Not `{{name}}`, which is a secret, nor a shell's `${name}`.
PLACEHOLDER = re.compile(r"(?<![{$\\])\{([^\W\d][\w ]*)\}(?!\})")


class Filler:
    """Unless it is `strict`, braces around a name that it does not know are ordinary text."""

    def __init__(self, values: JsonObject, *, strict: bool) -> None:
        self._names = {heading_key(name): name for name in values}
        self._values, self._strict = values, strict
        self.used: set[str] = set()
        self.unknown: list[str] = []

    def fill(self, field: str, given: Json) -> Json:
        if isinstance(given, list):
            return [self.fill(field, one) for one in given]
        if not isinstance(given, str):
            return given
        return PLACEHOLDER.sub(lambda found: self._value(field, found), given)

    def _value(self, field: str, found: re.Match[str]) -> str:
        name = self._names.get(heading_key(found[1]))
        if name is None and (field == "regex" or not self._strict):
            self.unknown += [found[0]] * (field != "regex")
            return found[0]
        if name is None or is_blank(self._values[name]):
            raise ValueError(f"{field} has {found[0]}, but this task has no value for it.")
        self.used.add(name)
        text = as_text(self._values[name])
        if field in ("url", "browser") and found.start():  # at the start, it is the site itself
            return quote(text, safe="")
        return re.escape(text) if field == "regex" else text
