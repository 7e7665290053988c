"""FEVER's claims, graded on their label alone, with Wikipedia to look in."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from planloop.bench.suites.environment import Stage, Trial
from planloop.bench.suites.published import each_task
from planloop.bench.suites.tasks import Suite, Task
from planloop.toolsets import Wikipedia
from planloop.util.values import Json, JsonObject

_LABELS = ("SUPPORTS", "REFUTES", "NOT ENOUGH INFO")
_FORM = (
    "Decide from the evidence whether the claim holds. The answer is only one of: "
    f"{', '.join(_LABELS)}."
)


@dataclass(frozen=True, kw_only=True)
class Claim(Task):
    wiki: str

    @property
    def _details(self) -> Json:
        return self.wiki

    @asynccontextmanager
    async def _stage(self, trial: Trial) -> AsyncIterator[Stage]:
        has_corpus = self._kit.docs or self._kit.tools or self._kit.mcp
        yield Stage(text=self.task, tools=[] if has_corpus else [Wikipedia(self.wiki)])


def suite(file: Path, records: Json, sites: Mapping[str, str]) -> Suite:
    if unknown := sites.keys() - {"wikipedia"}:
        raise ValueError(f"FEVER's only site is wikipedia, not {', '.join(sorted(unknown))}.")
    wiki = sites.get("wikipedia", "en")
    Wikipedia(wiki)

    def claim(record: JsonObject) -> Claim:
        if (label := re.sub(r"[\s_]+", " ", record["label"]).upper()) not in _LABELS:
            raise ValueError(f"a label is one of {', '.join(_LABELS)}, not {label[:60]}.")
        return Claim(id=record["id"], task=f"Claim: {record['claim']}", answer=label, wiki=wiki)

    return Suite(each_task(file, records, claim), name="fever", instructions=_FORM)
