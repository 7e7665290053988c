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
    #: One for each value. Where a key was picked before in the run, the model is not asked again.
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
        said = re.sub(r'".*?"', "", reply.strip().partition("\n")[0])
        numbers = re.findall(r"\d+", said[:200])
        if len(numbers) != 1 or re.search(r"\b(none|no|not)\b", said, re.I):
            return None
        return int(numbers[0]) - 1 if 1 <= int(numbers[0]) <= len(self.values) else None
