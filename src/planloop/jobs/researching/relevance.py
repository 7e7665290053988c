"""Which passages a small model may write a section from.

Shown a passage, such a model cites it, whatever the section. So the words have to decide.
"""

import re

from planloop.jobs.researching.brief import Brief
from planloop.jobs.researching.evidence import Passage
from planloop.toolsets.documents.terms import parse, words

_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s)$")


def bears_on(passage: Passage, title: str, brief: Brief) -> bool:
    """Whether it has half of the words that a given title adds to the topic.

    One word, such as "Impact", is a label that the answer need not use; so is a planned title.
    """
    telling = [term for term in parse(title).terms if " " not in term]
    wanted = _stems(telling) - _stems(words(brief.topic))
    if len(wanted) < 2 or title not in brief.sections:
        return True
    return 2 * len(wanted & _stems(words(f"{passage.title} {passage.text}"))) >= len(wanted)


def _stems(some: list[str]) -> set[str]:
    return {_ENDING.sub("", word) for word in some}
