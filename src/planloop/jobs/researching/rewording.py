"""Rewords a search that found nothing, by rule. Most engines want every word, so it drops some."""

import re

from planloop.toolsets.documents.terms import parse, words

_OPERATOR = re.compile(r"(?<!\S)(?:-\S+|(?:site|filetype|intitle|inurl|before|after):\S*)")
_WORD = re.compile(r"\w+(?:[.'’-]\w+)*")
# They say what kind of answer is wanted, and the page that has it seldom uses them.
_FILLER = frozenset(
    words("latest recent recently last past week weekly month monthly daily today summary overview")
    + words("report information details explain describe")
)


def rewordings(query: str, topic: str, count: int) -> list[str]:
    """Up to `count` other queries, the closest first: its keywords, then fewer of them.

    The last of several is made from the topic, since the word at fault may be in all of the rest.
    """
    own = _keywords(query)
    closer = [" ".join(some) for some in (own, _longest(own, 2), _longest(own, 1))]
    same = ("", " ".join(query.split()).casefold())
    closer = [text for text in dict.fromkeys(closer) if text.casefold() not in same]
    widest = " ".join(_longest(_keywords(topic), 2))
    if widest.casefold() in (*same, *map(str.casefold, closer[: count - 1])):
        return closer[:count]
    return [*closer[: max(count - 1, 1)], widest][:count]


def _keywords(text: str) -> list[str]:
    text = _OPERATOR.sub(" ", text)
    telling = set(parse(text).terms) - _FILLER
    found = {word.casefold(): word for word in _WORD.findall(text)}
    return [
        word
        for word in found.values()
        if re.search(r"[^\W\d]", word) and (not word.isascii() or telling & set(words(word)))
    ]


def _longest(keywords: list[str], count: int) -> list[str]:
    """Length stands in for rarity, which only the source knows."""
    kept = sorted(keywords, key=len, reverse=True)[: min(count, len(keywords) - 1) or 1]
    return [word for word in keywords if word in kept]
