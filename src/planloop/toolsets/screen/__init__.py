"""A browser that is seen as screenshots and worked by coordinates."""

from planloop.toolsets.screen.toolset import Screen

__all__ = ["Screen"]
