"""Search and read Wikipedia, or any MediaWiki."""

from planloop.toolsets.wikipedia.toolset import Wikipedia

__all__ = ["Wikipedia"]
