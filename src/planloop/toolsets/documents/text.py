"""Finds the title and headings of plain text, Markdown and reStructuredText."""

import re
from collections.abc import Iterator

from planloop.toolsets.documents.document import Document, Heading

_FRONT_MATTER = re.compile(r"---[ \t]*\n(\w[\w-]*:.{0,5000}?\n)(?:---|\.\.\.)[ \t]*\n", re.DOTALL)
_TITLE_FIELD = re.compile(r"^title:(.+)$", re.MULTILINE)
_STRUCTURE = re.compile(
    r"^(?: {0,3}(?P<fence>```+(?=[^`\n]*$)|~~~+).*"
    r"|(?P<hashes>#{1,6})[ \t]+(?P<after>\S.{0,200})"
    r"|(?<![^\n]\n)(?:[=*#-]{3,}\n)?(?P<above>\S.{0,200})\n(?P<rule>[=*^~-])(?P=rule){2,}[ \t]*)$",
    re.MULTILINE,
)
_MARKUP = re.compile(r":[a-z]+:(?=`)|`|\*\*|\s#+\s*$")


def read_text(text: str, *, hash_headings: bool) -> Document:
    front = _FRONT_MATTER.match(text)
    headings = list(_headings(text, front.end() if front else 0, hash_headings))
    if front and (field := _TITLE_FIELD.search(front[1])):
        return Document(text, field[1].strip(" \t\"'"), headings)
    # A first heading that has peers names only its own section.
    leads = headings and all(other.level > headings[0].level for other in headings[1:])
    return Document(text, headings[0].text if leads else "", headings)


def _headings(text: str, start: int, hash_headings: bool) -> Iterator[Heading]:
    fence = ""
    rules: list[str] = []  # an underline's level is its order of appearance
    for match in _STRUCTURE.finditer(text, start):
        if fence:
            if match[0].rstrip().endswith(fence):
                fence = ""
        elif match["fence"]:
            fence = match["fence"]
        elif match["hashes"] and hash_headings:
            yield Heading(*match.span(), len(match["hashes"]), _MARKUP.sub("", match["after"]))
        elif match["rule"]:
            if match["rule"] not in rules:
                rules.append(match["rule"])
            level = rules.index(match["rule"]) + 1
            yield Heading(*match.span(), level, _MARKUP.sub("", match["above"]))
