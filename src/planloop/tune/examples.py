"""Conversations as tokens, packed so that a step computes the prompt that they share only once."""

import logging
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from planloop.agent.setup import SetupError
from planloop.models.local import CONTEXT_TOKENS, without_control_tokens
from planloop.tune.runs import PassedRun
from planloop.util.values import JsonObject, counted, digest

EXAMPLES_A_STEP = 12
#: How far a step may grow past its longest example. Attention costs the square of its length.
SPARE_TOKENS = 1024
_RUNS_NAMED = 5

logger = logging.getLogger("planloop")


@dataclass(frozen=True)
class Example:
    tokens: list[int]
    #: The places of the tokens to learn: those of the replies that the run used.
    learned: list[int]


class _Unusable(Exception):
    """Its text completes "conversations that ..."."""


def tokenized(runs: Sequence[PassedRun], tokenizer: Any) -> list[Example]:
    """Names the runs that the model cannot learn from, and raises if that is all of them."""
    examples: dict[str, Example] = {}
    unusable = defaultdict[str, list[str]](list)
    for run in runs:
        for conversation in run.conversations:
            try:
                examples[digest(conversation)] = _example(conversation, tokenizer)
            except _Unusable as why:
                unusable[str(why)].append(run.start.id)
    notes = []
    for cause, ids in unusable.items():
        names = list(dict.fromkeys(ids))
        more = f" and {len(names) - _RUNS_NAMED:,} more" * (len(names) > _RUNS_NAMED)
        notes.append(
            f"Left out {counted(len(ids), 'conversation')} {cause}, in "
            f"{', '.join(names[:_RUNS_NAMED])}{more}."
        )
    if not examples:
        raise SetupError(" ".join(["The runs hold no reply that the model can learn.", *notes]))
    for note in notes:
        logger.warning("%s", note)
    return [examples[name] for name in sorted(examples)]


def _example(conversation: JsonObject, tokenizer: Any) -> Example:
    given = conversation["messages"]
    if "tools" in conversation or any("tool_calls" in message for message in given):
        raise _Unusable(
            "with native tool calls, which it cannot make (use auto or --protocol text)"
        )
    if not all(isinstance(message["content"], str) for message in given):
        raise _Unusable("with images, which it cannot see")
    messages = [{"role": m["role"], "content": without_control_tokens(m["content"])} for m in given]

    def text(count: int, *, asking: bool = False) -> str:
        written: str = tokenizer.apply_chat_template(
            messages[:count], tokenize=False, add_generation_prompt=asking, enable_thinking=False
        )
        return written if asking else written.rstrip()

    whole = tokenizer(
        text(len(messages)), add_special_tokens=False, return_offsets_mapping=True, verbose=False
    )
    if len(whole["input_ids"]) > CONTEXT_TOKENS:
        raise _Unusable(f"too long for the model's {CONTEXT_TOKENS:,} tokens")
    replies = [
        range(len(text(at, asking=True)), len(text(at + 1)))
        for at, message in enumerate(given)
        if message.get("weight")
    ]
    starts = (start for start, _ in whole["offset_mapping"])
    learned = [at for at, start in enumerate(starts) if any(start in reply for reply in replies)]
    return Example(whole["input_ids"], learned)


@dataclass
class Pack:
    """One step's examples as a tree of tokens, in which a shared beginning is held once."""

    tokens: list[int] = field(default_factory=list)
    #: Each token's place in its own example.
    positions: list[int] = field(default_factory=list)
    #: For each example, where its tokens are in the pack.
    paths: list[list[int]] = field(default_factory=list)
    #: Where a token is to be predicted from, and that token.
    sources: list[int] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Pack":
        pack, children = cls(), dict[tuple[int, int], int]()
        for example in examples:
            path, node = [], -1
            for position, token in enumerate(example.tokens):
                node = children.setdefault((node, token), len(pack.tokens))
                if node == len(pack.tokens):
                    pack.tokens.append(token)
                    pack.positions.append(position)
                path.append(node)
            pack.paths.append(path)
            pack.sources += [path[at - 1] for at in example.learned]
            pack.targets += [example.tokens[at] for at in example.learned]
        return pack


def steps(examples: Sequence[Example], epochs: int, seed: int) -> Iterator[list[Example]]:
    """The examples of each training step."""
    shuffler = random.Random(seed)
    for _ in range(epochs):
        step: list[Example] = []
        for example in shuffler.sample(examples, len(examples)):
            if step and not _fit([*step, example]):
                yield step
                step = []
            step.append(example)
        yield step


def _fit(examples: Sequence[Example]) -> bool:
    room = max(len(example.tokens) for example in examples) + SPARE_TOKENS
    return len(examples) <= EXAMPLES_A_STEP and len(Pack.of(examples).tokens) <= room
