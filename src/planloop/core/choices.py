"""What a tool offers where it is not sure what an argument means: values for the model to pick."""

import re
from dataclasses import asdict, dataclass
from typing import Self

from planloop.core.results import ToolResult
from planloop.util.values import JsonObject

FACT = "choices"
#: The purpose of the model call.
PICK = "pick"


@dataclass(frozen=True)
class Choices:
    """The fact of a call that did nothing. The call is made again with the value that is picked."""

    argument: str
    #: The whole prompt. It lists the values by their numbers, from 1.
    question: str
    values: list[str]
    #: One for each value. Where a key that is not empty was picked before, nobody is asked again.
    keys: list[str]

    @classmethod
    def of(cls, result: ToolResult) -> Self | None:
        offered = result.facts.get(FACT)
        did_nothing = result.outcome == "error" and result.effect == "none"
        is_ours = isinstance(offered, dict) and offered.keys() == cls.__annotations__.keys()
        return cls(**result.facts[FACT]) if did_nothing and is_ours else None

    @property
    def facts(self) -> JsonObject:
        return {FACT: asdict(self)}

    def read(self, reply: str) -> int | None:
        """The index that a reply picks. One that hedges, or is no answer, picks nothing."""
        found = re.fullmatch(r"\W*(\d{1,4})(?!\w)(.*)", reply.strip().partition("\n")[0])
        # What follows the number may repeat the element's line.
        rest = re.sub(r'".*"|\(1 of \d+\)', "", found[2]) if found else ""
        if not found or re.search(r"\d|\?|\b(none|no|not|or)\b", rest, re.I):
            return None
        return int(found[1]) - 1 if 1 <= int(found[1]) <= len(self.values) else None
