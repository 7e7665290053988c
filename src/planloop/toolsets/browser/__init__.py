"""A real browser. docs/architecture.md says how a step passes through these modules."""

from planloop.toolsets.browser.grounding import Grounder
from planloop.toolsets.browser.toolset import Browser

__all__ = ["Browser", "Grounder"]
