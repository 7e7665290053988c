"""Compares an answer's text, or the address that a browser ended on, with what was expected."""

import re
import string
import unicodedata
from collections import Counter
from decimal import Decimal
from urllib.parse import parse_qsl, unquote, urlsplit

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
_ALL_OR_NOTHING = {"yes", "no", "noanswer"}
_DIGITS = r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?"
#: With a zero in front it is a code, such as 007, and is compared as text.
_PLAIN_NUMBER = re.compile(rf"-?(?!0[0-9]){_DIGITS}")
# A hyphen after a word or a number is not a sign, and 3.11.2 is not a number.
_NUMBER = re.compile(rf"(?<![a-z0-9])(?<![0-9]\.)(?:(?>-?{_DIGITS})(?!\.[0-9])|\.[0-9]++)")
_NOT_POSSIBLE = re.compile(r"\W*n/a\b", re.IGNORECASE)


def normalised(text: str) -> str:
    """HotpotQA's form of an answer: lower case, with no punctuation, article or extra space."""
    plain = unicodedata.normalize("NFC", text).lower().translate(_NO_PUNCTUATION)
    return " ".join(_ARTICLE.sub(" ", plain).split())


def matches_exactly(answer: str, label: str) -> bool:
    # A label such as "A" or "?" has no normal form, and would match every answer that has none.
    if not (wanted := normalised(label)):
        return answer.strip().rstrip(".").lower() == label.strip().rstrip(".").lower()
    return normalised(answer) == wanted and _numbers(answer) == _numbers(label)


def _numbers(text: str) -> list[Decimal]:
    """The normal form has no sign and no decimal point, so in it -20 is 20 and 3.5 is 35."""
    found = _NUMBER.findall(text.casefold().replace("−", "-"))
    return [value for value in map(_value, found) if value < 0 or value != int(value)]


def f1(answer: str, label: str) -> float:
    """HotpotQA's overlap of words, in which a yes or a no earns no partial credit."""
    said, wanted = normalised(answer), normalised(label)
    if not wanted or said == wanted or _ALL_OR_NOTHING & {said, wanted}:
        return float(matches_exactly(answer, label))
    shared = (Counter(said.split()) & Counter(wanted.split())).total()
    return 2 * shared / (len(said.split()) + len(wanted.split()))


def includes(answer: str, phrase: str) -> bool:
    """Whatever the case and spacing, but not inside a longer word. A number goes by its value."""
    text, wanted = (
        " ".join(unicodedata.normalize("NFC", t).casefold().split()) for t in (answer, phrase)
    )
    if _PLAIN_NUMBER.fullmatch(wanted):
        return _value(wanted) in map(_value, _NUMBER.findall(text.replace("−", "-")))
    before = r"(?<![^\W_])(?<!\d[.,])" if wanted[0].isdigit() else r"(?<![^\W_])"
    after = r"(?:\.0+)?(?![.,]?\d)" if wanted[-1].isdigit() else r"(?![^\W_])"
    before, after = before * _is_spaced(wanted[0]), after * _is_spaced(wanted[-1])
    return bool(re.search(before + re.escape(wanted) + after, text))


def _value(number: str) -> Decimal:
    return Decimal(number.replace(",", ""))


def _is_spaced(character: str) -> bool:
    """Whether it is a letter or digit of a script that sets its words apart."""
    return character.isalnum() and character < "\u0e00"


def says_not_possible(answer: str) -> bool:
    return bool(_NOT_POSSIBLE.match(answer))


def require_address(expected: str) -> None:
    try:
        is_whole = urlsplit(expected).scheme in ("http", "https", "file")
    except ValueError:
        is_whole = False
    if not is_whole and not expected.startswith(("/", "#")):
        raise ValueError(f"A url starts with http://, https://, / or #, not {expected!r}.")


def is_at(address: str, expected: str) -> bool:
    """Each part that is expected has to be the same. More query parameters do no harm."""
    at, wanted = urlsplit(address), urlsplit(expected)
    hosts = {parts.netloc.lower().removeprefix("www.") for parts in (at, wanted)}
    paths = {unquote(parts.path).rstrip("/") for parts in (at, wanted)}
    return (
        (not wanted.netloc or len(hosts) == 1)
        and (expected.startswith("#") or len(paths) == 1)
        and set(parse_qsl(wanted.query)) <= set(parse_qsl(at.query))
        and (not wanted.fragment or unquote(wanted.fragment) == unquote(at.fragment))
    )
