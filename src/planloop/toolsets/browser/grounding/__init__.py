"""Binds a step's words to an element, with no language model."""

from planloop.toolsets.browser.grounding.base import Grounder
from planloop.toolsets.browser.grounding.context import ContextGrounder
from planloop.toolsets.browser.grounding.neural import NeuralGrounder
from planloop.toolsets.browser.grounding.overlap import OverlapGrounder

GROUNDERS: dict[str, type[Grounder]] = {
    "context": ContextGrounder,
    "overlap": OverlapGrounder,
    "neural": NeuralGrounder,
}

__all__ = ["GROUNDERS", "Grounder"]
