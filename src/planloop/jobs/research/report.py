"""Writes findings as Markdown and as HTML. Text from users, models and pages stays text in both."""

import html as markup
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import groupby
from urllib.parse import quote

from planloop.jobs.research.checks import CheckedBlock
from planloop.jobs.research.drafts import CODE
from planloop.jobs.research.evidence import Passage
from planloop.jobs.research.findings import Findings, Reference
from planloop.util.terminal import printable

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|#(?=#*\s*$)")
# Beside another backtick, a renderer would pair them differently and let the inside out.
_LONE_CODE = re.compile(f"(?<!`)({CODE})(?!`)")
_BLOCK_START = re.compile(r"^(?:(\d+)(?=[.)](?:\s|$))|(?=[#>+=-]))")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; }
body { font: 1rem/1.6 system-ui, sans-serif; max-width: 44rem; margin: 2rem auto; padding: 0 1rem;
  overflow-wrap: anywhere; }
h1 { line-height: 1.25; } h2 { margin-top: 2rem; }
a.cite { text-decoration: none; font-size: .85em; }
aside, blockquote { margin: 1rem 0; padding: .25rem 1rem; border-left: 4px solid #8888; }
aside { border-color: #d97706; background: #d9770618; }
mark { background: #d9770640; color: inherit; font-size: .9em; }
ol p { margin: 0 0 .75rem; font-size: .9em; opacity: .8; } li:target { background: #8882; }
small { opacity: .8; }
"""


def markdown(findings: Findings) -> str:
    return _Markdown(findings).report()


def html(findings: Findings) -> str:
    return f"""<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{markup.escape(printable(findings.brief.topic))}</title>
<style>{_STYLE}</style>
</head>
<body>
{_Html(findings).report()}
</body>
</html>
"""


def _counts(findings: Findings) -> str:
    usage = findings.usage
    counted = [
        (findings.searches, "search", "searches"),
        (usage.llm_calls, "model call", "model calls"),
        (usage.tool_calls, "tool call", "tool calls"),
    ]
    parts = [f"{number:,} {one if number == 1 else many}" for number, one, many in counted]
    if usage.input_tokens is not None and usage.output_tokens is not None:
        parts.append(f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out")
    parts.append("cost not known" if usage.usd is None else f"cost ${usage.usd:.4f}")
    shape = [f"shape: {findings.brief.shape}"]
    return " · ".join(
        shape + parts if findings.unfinished else [f"Evidence: {findings.verdict}", *shape, *parts]
    )


def _link_target(source: str) -> str | None:
    if not re.match(r"https?://", source):
        return None
    return quote(source, safe="%/:?#=&+,;@!$~", errors="replace")


class _Writer(ABC):
    """The order of a report. A subclass has its markup, and escapes the plain text it is given."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    def report(self) -> str:
        return printable("\n\n".join(self._parts()))

    def _parts(self) -> Iterator[str]:
        findings, brief = self._findings, self._findings.brief
        yield self.heading(1, self.text(brief.topic))
        period = f", from sources since {brief.since}" if brief.since else ""
        yield self.remark(f"Researched on {brief.today}{period}.")
        if findings.faults:
            yield self.alert("This report did not pass its checks.", findings.faults)
        for section in findings.sections:
            yield self.heading(2, self.text(section.title))
            yield from self._blocks(findings.blocks.get(section.title, []))
            if section.state != "supported":
                tried = ", ".join(f"“{query}”" for query in section.queries)
                yield self.alert(section.note, [f"Searched for: {tried}"] if tried else [])
            elif section.note:
                yield self.remark(section.note)
        if findings.references:
            yield self.heading(2, "References")
            yield self.references(list(findings.references.values()))
        yield self.rule
        yield self.remark(_counts(findings))

    def _blocks(self, blocks: Sequence[CheckedBlock]) -> Iterator[str]:
        for kind, run in groupby(blocks, key=lambda block: block.kind):
            lines = [self._inline(block.pieces) for block in run]
            if kind == "item":
                yield self.items(lines)
            elif kind == "heading":
                yield from (self.heading(3, line) for line in lines)
            else:
                yield from map(self.quotation if kind == "quotation" else self.paragraph, lines)

    def _inline(self, pieces: Sequence[object]) -> str:
        written = ""
        for is_text, run in groupby(filter(None, pieces), key=lambda piece: isinstance(piece, str)):
            if is_text:
                text = re.sub(r"\s+(?=[.,;](?:\s|$))", "", "".join(map(str, run)))
                # Straight after `[1]`, a bracket or a colon would make a link of it.
                written += " " * bool(written and text.startswith(("(", ":")))
                parts = _LONE_CODE.split(text)
                written += "".join(
                    self.code(p[1:-1]) if i % 2 else self.text(p) for i, p in enumerate(parts)
                )
                continue
            for piece in dict.fromkeys(run):
                if isinstance(piece, Passage):
                    cited = self.citation(self._findings.references[piece].number)
                    written = f"{written.rstrip()} {cited}"
                else:
                    written = f"{written.rstrip()} {self.flag(f'Unverified: {piece}.')} "
        return re.sub(" {2,}", " ", written).strip()

    rule: str

    @abstractmethod
    def text(self, text: str) -> str: ...
    @abstractmethod
    def code(self, text: str) -> str: ...
    @abstractmethod
    def citation(self, number: int) -> str: ...
    @abstractmethod
    def flag(self, text: str) -> str: ...
    @abstractmethod
    def remark(self, text: str) -> str: ...
    @abstractmethod
    def alert(self, text: str, details: Sequence[str]) -> str: ...
    @abstractmethod
    def references(self, references: Sequence[Reference]) -> str: ...

    # These take markup.
    @abstractmethod
    def heading(self, level: int, line: str) -> str: ...
    @abstractmethod
    def paragraph(self, line: str) -> str: ...
    @abstractmethod
    def quotation(self, line: str) -> str: ...
    @abstractmethod
    def items(self, lines: Sequence[str]) -> str: ...


class _Markdown(_Writer):
    rule = "---"

    def text(self, text: str) -> str:
        return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", re.sub(r"\s+", " ", text))

    def code(self, text: str) -> str:
        return f"`{text}`"

    def citation(self, number: int) -> str:
        return f"[{number}]"

    def flag(self, text: str) -> str:
        return f"**⚠ {self.text(text)}**"

    def remark(self, text: str) -> str:
        return f"*{self.text(text).strip()}*"

    def alert(self, text: str, details: Sequence[str]) -> str:
        listed = self.items([self.text(detail) for detail in details]).splitlines()
        return "\n> ".join([f"> **{self.text(text).strip()}**", *listed])

    def references(self, references: Sequence[Reference]) -> str:
        lines = []
        for one in references:
            name, target = self.text(one.title or one.source), _link_target(one.source)
            name = f"[{name}]({target})" if target else self.paragraph(self.text(one.source))
            day = f", {one.date}" if one.date else ""
            lines.append(f"{one.number}. {name}{day}: “{self.text(one.text)}”")
        return "\n".join(lines)

    def heading(self, level: int, line: str) -> str:
        return f"{'#' * level} {line}"

    def paragraph(self, line: str) -> str:
        return _BLOCK_START.sub(r"\1\\", line.strip())

    def quotation(self, line: str) -> str:
        return f"> {self.paragraph(line)}"

    def items(self, lines: Sequence[str]) -> str:
        return "\n".join(f"- {self.paragraph(line)}" for line in lines)


class _Html(_Writer):
    rule = "<hr>"

    def text(self, text: str) -> str:
        return markup.escape(text, quote=False)

    def code(self, text: str) -> str:
        return f"<code>{self.text(text)}</code>"

    def citation(self, number: int) -> str:
        return f'<a class="cite" href="#reference-{number}">[{number}]</a>'

    def flag(self, text: str) -> str:
        return f"<mark>⚠ {self.text(text)}</mark>"

    def remark(self, text: str) -> str:
        return f"<p><small>{self.text(text)}</small></p>"

    def alert(self, text: str, details: Sequence[str]) -> str:
        listed = self.items([self.text(detail) for detail in details]) if details else ""
        return f"<aside><p><strong>{self.text(text)}</strong></p>{listed}</aside>"

    def references(self, references: Sequence[Reference]) -> str:
        lines = []
        for one in references:
            name = self.text(one.source)
            if target := _link_target(one.source):
                label = self.text(one.title or one.source)
                name = f'<a href="{markup.escape(target)}" rel="noreferrer">{label}</a>'
            day = f", {one.date}" if one.date else ""
            lines.append(
                f'<li id="reference-{one.number}">{name}{day}<p>{self.text(one.text)}</p></li>'
            )
        return "\n".join(["<ol>", *lines, "</ol>"])

    def heading(self, level: int, line: str) -> str:
        return f"<h{level}>{line}</h{level}>"

    def paragraph(self, line: str) -> str:
        return f"<p>{line}</p>"

    def quotation(self, line: str) -> str:
        return f"<blockquote>{line}</blockquote>"

    def items(self, lines: Sequence[str]) -> str:
        return "\n".join(["<ul>", *(f"<li>{line}</li>" for line in lines), "</ul>"])
