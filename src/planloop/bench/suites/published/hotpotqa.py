"""HotpotQA in its distractor setting: each question's own paragraphs are its corpus."""

import re
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from planloop.bench.grading.answers import normalised
from planloop.bench.suites.environment import Stage, Trial
from planloop.bench.suites.published import each_task
from planloop.bench.suites.tasks import Suite, Task
from planloop.toolsets import Documents
from planloop.util.threads import in_thread
from planloop.util.values import Json, JsonObject

_FORM = "Give only the answer, in as few words as possible: a name, a date, a number, yes or no."


class Paragraphs(Documents):
    _keeps_index = False  # their folder is gone after the run


@dataclass(frozen=True, kw_only=True)
class Question(Task):
    paragraphs: Sequence[tuple[str, str]]

    @property
    def _details(self) -> Json:
        return self.paragraphs

    def _is_answer(self, said: str, label: str) -> bool:
        """HotpotQA's own rule, in which -20 is 20, so that scores compare with published ones."""
        return normalised(said) == normalised(label)

    @asynccontextmanager
    async def _stage(self, trial: Trial) -> AsyncIterator[Stage]:
        with tempfile.TemporaryDirectory(prefix="planloop-") as folder:
            await in_thread(self._write_to, Path(folder))
            yield Stage(text=self.task, tools=[Paragraphs(folder)])

    def _write_to(self, folder: Path) -> None:
        for number, (title, text) in enumerate(self.paragraphs, 1):
            name = re.sub(r"[^\w ()-]+", " ", title).strip(" _")[:60] or "untitled"
            taken = (folder / f"{name}.md").exists()
            file = folder / (f"{name} {number}.md" if taken else f"{name}.md")
            file.write_text(f"# {title}\n\n{text}\n", "utf-8", "replace")


def suite(file: Path, records: Json, sites: Mapping[str, str]) -> Suite:
    return Suite(each_task(file, records, _question), name="hotpotqa", instructions=_FORM)


def _question(record: JsonObject) -> Question:
    context = record["context"]
    if isinstance(context, dict):  # as model hubs export it
        context = zip(context["title"], context["sentences"], strict=True)
    return Question(
        id=record.get("_id") or record["id"],
        task=record["question"].strip(),
        answer=record["answer"],
        site=record.get("type"),
        paragraphs=[(str(title), "".join(sentences)) for title, sentences in context],
    )
