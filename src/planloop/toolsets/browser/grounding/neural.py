"""The context grounder, with a small sentence model for the paraphrases that it cannot read."""

import importlib.util
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from planloop.toolsets.browser.elements import Element
from planloop.toolsets.browser.grounding.context import ContextGrounder
from planloop.toolsets.browser.grounding.phrase import Kind, Phrase, read_phrase
from planloop.toolsets.browser.grounding.words import stems_of

if TYPE_CHECKING:
    from planloop.toolsets.browser.grounding.embedding import Embedder

_ALIKE = 0.72
_LEAD = 0.06
_LONGEST_NAME = 60


class NeuralGrounder(ContextGrounder):
    """Where no element fits, it puts the most similar name in the target and tries again.

    Quotations, identifiers and the words about the element's place are never paraphrased.
    """

    def __init__(self) -> None:
        if not all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
            raise ImportError('The neural grounder needs an extra: pip install ".[neural]"')
        super().__init__()
        self._embedder: Embedder | None = None
        self._lock = threading.Lock()

    def choose(self, words: str, action: str, elements: Sequence[Element]) -> Sequence[Element]:
        if found := super().choose(words, action, elements):
            return found
        phrase = read_phrase(words)
        head = [term for term in phrase.terms if term.clause == 0]
        said = " ".join(term.text for term in head if term.kind in (Kind.WORD, Kind.LOOSE))
        names = list({e.name or e.label for e in elements if e.is_control} - {""})
        names = sorted(name for name in names if len(name) <= _LONGEST_NAME and '"' not in name)
        if not said or not names or any(term.is_exact for term in head):
            return []
        ranked = sorted(zip(self._similarities(said, names), names, strict=True), reverse=True)
        similarity, name = ranked[0]
        rival = next((s for s, other in ranked if stems_of(other) != stems_of(name)), 0.0)
        if similarity < _ALIKE or similarity - rival < _LEAD or _swaps_a_word(said, name, names):
            return []
        return super().choose(_reworded(phrase, name), action, elements)

    def _similarities(self, said: str, names: Sequence[str]) -> list[float]:
        from planloop.toolsets.browser.grounding.embedding import Embedder

        with self._lock:
            self._embedder = self._embedder or Embedder()
            return self._embedder.similarities(said, names)


def _swaps_a_word(said: str, name: str, names: Sequence[str]) -> bool:
    """Opposites embed close together. A word that the page uses elsewhere was meant as it is."""
    missing = set(stems_of(said)) - set(stems_of(name))
    only_drops = set(stems_of(name)) <= set(stems_of(said))
    return only_drops or any(missing.intersection(stems_of(other)) for other in names)


def _reworded(phrase: Phrase, name: str) -> str:
    kept = [t for t in phrase.terms if t.clause or t.kind in (Kind.ROLE, Kind.ORDINAL)]
    return " ".join(
        [f'"{name}"', *(f'"{t.text}"' if t.kind is Kind.QUOTE else t.text for t in kept)]
    )
