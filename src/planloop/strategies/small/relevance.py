"""What a task's own words say about its plan: the tools, numbers and condition in it."""

import re
from collections.abc import Sequence

from planloop.core.tools import Tool

# Words that tasks and descriptions share whatever they are about.
_COMMON = frozenset(
    """a an the of in on to is are was be do does did that this which what who whom where when how
    it its for by with and or from at as if not no we our my me you one two all each every any many
    much have has number name return get give given look up value current""".split()  # noqa: SIM905
)
_NUMBER = re.compile(r"(?<![\w.:/-])-?\d+(?:,\d{3})*(?:\.\d+)?(?![\w:/]|-\d)%?")
_NUMBER_WORDS = "two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_SPELT = {word: str(number) for number, word in enumerate(_NUMBER_WORDS, 2)}
_SPELT |= {"half": "2", "twice": "2", "double": "2", "average": "2", "triple": "3", "dozen": "12"}
_CONDITION = re.compile(r"\b(?:if|unless|provided|as long as|only when)\b([^,;]*)", re.IGNORECASE)
_DESCRIPTION = re.compile(r"\bthe (?:\w+ ){1,2}?(?:that|who|whose|which|where|of|behind) (?=\w)")


def condition_in(task: str) -> str | None:
    """The clause that makes the task conditional."""
    found = _CONDITION.search(task)
    return found[0] if found else None


def description_in(task: str) -> str | None:
    """The first words of the innermost thing described but not named, such as "the team that "."""
    found = list(_DESCRIPTION.finditer(task))
    # In "What is the price of a lamp?" the description is the question itself.
    if not found or re.search(
        r"(?i)\b(what|who)('s| is| are| was| were) $", task[: found[-1].start()]
    ):
        return None
    return found[-1][0]


def _stems(text: str) -> set[str]:
    words = re.findall(r"[^\W\d_]{2,}", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return {word.rstrip("s")[:5] for word in words if _COMMON.isdisjoint([word, word[:-1]])}


def named_tools(task: str, tools: Sequence[Tool]) -> list[Tool]:
    """The fewest tools whose names and first sentences account for the task's words."""
    said = _stems(task)
    matched = {tool.name: said & _stems(_summary(tool)) for tool in tools}
    left, chosen = set(said), []

    def gain(tool: Tool) -> tuple[int, int]:
        return len(matched[tool.name] & left), len(_stems(tool.name) & left)

    while tools and gain(best := max(tools, key=gain))[0]:
        chosen.append(best.name)
        left -= matched[best.name]
    for name in list(chosen):  # later choices may have made an early one needless
        if matched[name] <= {stem for other in chosen if other != name for stem in matched[other]}:
            chosen.remove(name)
    return [tool for tool in tools if tool.name in chosen]


def _summary(tool: Tool) -> str:
    first_sentence = re.split(r"\.\s|\n\n", tool.description)[0]
    return f"{tool.name} {first_sentence} {' '.join(tool.parameters.get('required', ()))}"


def written_numbers(task: str) -> list[str]:
    """The numbers that the task gives in digits, as JSON would write them."""
    return [re.sub(r"[,%]|(?<![\d.,])0+(?=\d)", "", found) for found in _NUMBER.findall(task)]


def usable_numbers(task: str) -> list[str]:
    """Every number that a sum in this task could need: written, spelt out or implied."""
    numbers = written_numbers(task)
    numbers += [_SPELT[word] for word in re.findall(r"[a-z]+", task.lower()) if word in _SPELT]
    for percent in re.findall(r"(\d+(?:\.\d+)?)\s*(?:%|per ?cent)", task):
        numbers += [f"{float(percent) / 100:g}", "100"]
    return numbers
