"""Compares an answer's text with what was expected."""

import re
import string
import unicodedata
from collections import Counter

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
_ALL_OR_NOTHING = {"yes", "no", "noanswer"}
_NOT_POSSIBLE = re.compile(r"\W*n/a\b", re.IGNORECASE)


def normalised(text: str) -> str:
    """HotpotQA's form of an answer: lower case, with no punctuation, article or extra space."""
    plain = unicodedata.normalize("NFC", text).lower().translate(_NO_PUNCTUATION)
    return " ".join(_ARTICLE.sub(" ", plain).split())


def matches_exactly(answer: str, label: str) -> bool:
    # A label such as "A" or "?" has no normal form, and would match every answer that has none.
    if not (wanted := normalised(label)):
        return answer.strip().rstrip(".").lower() == label.strip().rstrip(".").lower()
    return normalised(answer) == wanted


def f1(answer: str, label: str) -> float:
    """HotpotQA's overlap of words, in which a yes or a no earns no partial credit."""
    said, wanted = normalised(answer), normalised(label)
    if not wanted or _ALL_OR_NOTHING & {said, wanted}:
        return float(matches_exactly(answer, label))
    shared = (Counter(said.split()) & Counter(wanted.split())).total()
    return 2 * shared / (len(said.split()) + len(wanted.split()))


def includes(answer: str, phrase: str) -> bool:
    """Whatever the case and spacing, but not inside a longer word or number: 10 does not hold 0."""
    text, wanted = (
        " ".join(unicodedata.normalize("NFC", t).casefold().split()) for t in (answer, phrase)
    )
    before = r"(?<![^\W_])(?<!\d[.,])" if wanted[0].isdigit() else r"(?<![^\W_])"
    after = r"(?:\.0+)?(?![.,]?\d)" if wanted[-1].isdigit() else r"(?![^\W_])"
    before, after = before * _is_spaced(wanted[0]), after * _is_spaced(wanted[-1])
    return bool(re.search(before + re.escape(wanted) + after, text))


def _is_spaced(character: str) -> bool:
    """Whether it is a letter or digit of a script that sets its words apart."""
    return character.isalnum() and character < "\u0e00"


def says_not_possible(answer: str) -> bool:
    return bool(_NOT_POSSIBLE.match(answer))
