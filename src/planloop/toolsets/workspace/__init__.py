"""A copy of a project to read, edit and test."""

from planloop.toolsets.workspace.toolset import Workspace

__all__ = ["Workspace"]
